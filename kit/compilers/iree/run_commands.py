"""Take the function, the values and the parameters from a pasted iree-run-module command."""

import os
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from kit.compilers.iree.commands import flags_and_operands
from kit.compilers.iree.flags import flag_name
from kit.compilers.iree.releases import BACKENDS
from kit.compilers.protocol import Reproducer
from kit.core.errors import KitError
from kit.core.shell_text import UNEXPANDED
from kit.core.values.arrays import as_array, element_name
from kit.core.values.given import read_values
from kit.core.values.parameters import scope_and_path

_OLDER_NAMES = {"entry_function": "function", "function_input": "input", "module_file": "module"}
_KITS_OWN = ("module", "output", "output_max_element_count")
# What iree-run-module allows an expected value to be off by, unless a flag says otherwise.
_THRESHOLDS = {"f16": 1e-3, "f32": 1e-4, "f64": 1e-4, "bf16": 1e-2}
_RTOL = 1e-5
_LITERAL = re.compile(r"(?:\d+x)*\w?[if]\d\w*\s*(?:=|$)|[-+]?(?:[\d.]+(?:e[-+]?\d+)?|inf|nan)$")
_IGNORED_OUTPUT = "(ignored)"


class _Unusable(Exception):
    """A value that is named, and not to be had."""


def read_run(words: list[str], folders: Sequence[Path], anywhere: bool) -> Reproducer:
    """Files are sought in `folders`, and only with `anywhere` outside them too."""
    given: dict[str, list[str]] = {}
    for flag in flags_and_operands(words, takes_any_word=True)[0]:
        name = _OLDER_NAMES.get(flag_name(flag), flag_name(flag))
        given.setdefault(name, []).append(flag.partition("=")[2])
    files = _Files(folders, anywhere)
    inputs, no_inputs = files.values(given.pop("input", []), "inputs", "--input")
    expected, no_expected = files.values(given.pop("expected_output", []), "outputs", "--expect")
    function = given.pop("function", [None])[-1]
    notes, parameters = [], []
    for scope, name in map(scope_and_path, given.pop("parameters", [])):
        try:
            parameters.append(f"{scope}={files.find(name)}" if scope else str(files.find(name)))
        except _Unusable as problem:
            notes.append(f"the command's parameters were not used, because {problem}")
    tolerance = _tolerance(given, expected)

    drivers = {backend.driver for backend in BACKENDS.values()}
    if {device.partition(":")[0] for device in given.get("device", ())} <= drivers:
        given.pop("device", None)  # the backend chooses the same
    if ignored := [name for name in given if name not in _KITS_OWN]:
        notes.append(f"the run command's {', '.join(ignored)} was ignored")
    return Reproducer(
        function=function and function.lstrip("@"),
        inputs=inputs,
        expected=expected,
        parameters=tuple(parameters),
        tolerance=tolerance,
        unusable=no_inputs,
        unusable_expected=no_expected,
        notes=tuple(notes),
    )


def _tolerance(given: dict[str, list[str]], expected: Sequence[Any]) -> tuple[float, float]:
    """The rtol, and the strictest atol of the types at hand. Takes its flags out of `given`."""

    def number(name: str, default: float) -> float:
        text = given.pop(name, [str(default)])[-1]
        try:
            return float(text)
        except ValueError:
            raise KitError(f"The command's --{name} is {text!r}. Give a number.") from None

    thresholds = {key: number(f"expected_{key}_threshold", x) for key, x in _THRESHOLDS.items()}
    types = {element_name(as_array(value).dtype) for value in expected if value is not None}
    atol = min((thresholds[key] for key in types & thresholds.keys()), default=thresholds["f32"])
    return number("expected_rtol", _RTOL), atol


class _Files:
    def __init__(self, folders: Sequence[Path], anywhere: bool) -> None:
        self._folders, self._anywhere = folders, anywhere
        self._arrays_read: Counter[Path] = Counter()

    def values(self, texts: list[str], what: str, option: str) -> tuple[tuple[Any, ...], str]:
        """The values, with None for an ignored one; or none, and why."""
        try:
            return tuple(value for text in texts for value in self._read(text.strip())), ""
        except _Unusable as problem:
            return (), (
                f"the command's {what} were not used, because {problem}; "
                f"put each file beside the program, or give the values with {option}"
            )

    def find(self, name: str) -> Path:
        """A reporter's own folders are not here, so the file's bare name is tried too."""
        if UNEXPANDED.search(Path(name).name):
            raise _Unusable(f"{name} needs a shell to expand it")
        for folder in self._folders:
            for path in (folder / os.path.expanduser(name), folder / re.split(r"[/\\]", name)[-1]):
                # Somebody's report must not pull this machine's files into a triage folder.
                is_inside = Path(os.path.abspath(path)).is_relative_to(os.path.abspath(folder))
                if os.path.isfile(path) and (is_inside or self._anywhere):
                    return path.absolute()
        raise _Unusable(f"there is no {name} here")

    def _read(self, text: str) -> Sequence[Any]:
        if text == _IGNORED_OUTPUT:
            return [None]
        if text[:1] in ("@", "+", "*") and text.lower().endswith(".npy"):
            return self._arrays(self.find(text[1:]), text[0])
        prefix, at, name = text.partition("@")
        if at:
            text = f"{prefix}@{self.find(name)}"
        elif UNEXPANDED.search(text) or "..." in text or not _LITERAL.match(text):
            raise _Unusable(f"{text[:40]!r} is not written out as a tensor")
        return read_values(text, "input", tuple) or ()

    def _arrays(self, path: Path, marker: str) -> Sequence[Any]:
        """One .npy file may hold several: `@` is its first, `+` the next, and `*` all the rest."""
        if marker == "@":
            self._arrays_read[path] = 1
            return read_values(path, "input", tuple) or ()
        arrays = []
        with path.open("rb") as file:
            try:
                while file.peek(1):
                    arrays.append(as_array(np.load(file, allow_pickle=False)))
            except (ValueError, EOFError) as error:
                raise KitError(f"{path} is damaged ({error}). Save it again.") from error
        start = self._arrays_read[path]
        chosen = arrays[start:] if marker == "*" else arrays[start : start + 1]
        self._arrays_read[path] += len(chosen)
        return chosen

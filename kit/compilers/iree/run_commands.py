"""Take the function, the values and the comparison from a pasted iree-run-module command."""

from typing import Any

import numpy as np

from kit.compilers.iree.commands import flags_and_operands
from kit.compilers.iree.flag_files import runtime_words
from kit.compilers.iree.flags import flag_name
from kit.compilers.iree.pasted_values import read_list
from kit.compilers.iree.releases import BACKENDS
from kit.compilers.pasted_commands import Reproducer
from kit.core.consent import NamedFiles, NotAvailable
from kit.core.errors import KitError
from kit.core.judging.assertions import Assertion
from kit.core.values.arrays import element_name
from kit.core.values.literals import parse_number
from kit.core.values.parameters import scope_and_path

_OLDER_NAMES = {"entry_function": "function", "function_input": "input", "module_file": "module"}
_KITS_OWN = ("module", "output", "output_max_element_count")
# What iree-run-module allows an expected value to be off by, unless a flag says otherwise.
_THRESHOLDS = {"f16": 1e-3, "f32": 1e-4, "f64": 1e-4, "bf16": 1e-2}
_RTOL = 1e-5
_MODES = ("approximate", "exact", "absolute", "relative")  # the last two, up to 3.11

Flags = dict[str, list[str]]


def read_run(words: list[str], files: NamedFiles) -> Reproducer:
    """Return what the command's words, and those of its flag files, ask for."""
    try:
        words = list(runtime_words(words, files))
    except NotAvailable as problem:
        return Reproducer(unusable=_unusable("flags", problem, "--input"))
    given: Flags = {}
    for flag in flags_and_operands(words, takes_any_word=True)[0]:
        name = _OLDER_NAMES.get(flag_name(flag), flag_name(flag))
        given.setdefault(name, []).append(flag.partition("=")[2])
    inputs, no_inputs = _values(given.pop("input", []), files, "inputs", "--input")
    expected, no_expected = _values(given.pop("expected_output", []), files, "outputs", "--expect")
    function = _take(given, "function", "")
    notes, parameters = [], []
    for scope, name in map(scope_and_path, given.pop("parameters", [])):
        try:
            parameters.append(f"{scope}={files.find(name)}" if scope else str(files.find(name)))
        except NotAvailable as problem:
            notes.append(f"the command's parameters were not used, because {problem}")
    assertions = _comparisons(given, expected)

    drivers = {backend.driver for backend in BACKENDS.values()}
    if {device.partition(":")[0] for device in given.get("device", ())} <= drivers:
        given.pop("device", None)  # the backend chooses the same
    if ignored := [name for name in given if name not in _KITS_OWN]:
        notes.append(f"the run command's {', '.join(ignored)} was ignored")
    return Reproducer(
        function=function.lstrip("@") or None,
        inputs=inputs,
        expected=expected,
        assertions=assertions,
        parameters=tuple(parameters),
        unusable=no_inputs,
        unusable_expected=no_expected,
        notes=tuple(notes),
    )


def _values(
    texts: list[str], files: NamedFiles, what: str, option: str
) -> tuple[tuple[Any, ...], str]:
    """Return the values; or none, and why."""
    try:
        return read_list(texts, files), ""
    except NotAvailable as problem:
        return (), _unusable(what, problem, option)


def _unusable(what: str, problem: NotAvailable, option: str) -> str:
    return (
        f"the command's {what} were not used, because {problem}; "
        f"put each file beside the program, or give the values with {option}"
    )


def _comparisons(given: Flags, expected: tuple[Any, ...]) -> tuple[Assertion, ...]:
    """Return how the tool compares each output. Takes its flags out of `given`."""
    limits = {key: _number(given, f"expected_{key}_threshold", x) for key, x in _THRESHOLDS.items()}
    rtol, mode = _number(given, "expected_rtol", _RTOL), _take(given, "equality_mode", _MODES[0])
    if mode not in _MODES:
        raise KitError(f"The command's --equality_mode is {mode!r}. Use {', '.join(_MODES)}.")

    def comparison(index: int, value: Any) -> Assertion:
        label = f"--expected_output {index}"
        limit = limits.get(element_name(value.dtype) if isinstance(value, np.ndarray) else "f32")
        if limit is None or mode == "exact":
            return Assertion(label, index, value=value, bitwise=True)
        if mode == "relative":
            return Assertion(label, index, value=value, rtol=limit)
        return Assertion(label, index, value=value, rtol=rtol * (mode != "absolute"), atol=limit)

    return tuple(comparison(*each) for each in enumerate(expected) if each[1] is not None)


def _take(given: Flags, name: str, default: str) -> str:
    return given.pop(name, [default])[-1].strip('"')


def _number(given: Flags, name: str, default: float) -> float:
    text = _take(given, name, str(default))
    # As in C, where 0.01f is a number too.
    if (number := parse_number(text) or parse_number(text.removesuffix("f"))) is None:
        raise KitError(f"The command's --{name} is {text!r}. Give a number.")
    return float(number)

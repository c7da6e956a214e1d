"""What is hunted: the models in a folder with the values beside them, or generated programs."""

import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from fnmatch import fnmatchcase
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from random import Random

from kit.core.errors import KitError
from kit.core.format import format_named, formats, value_files
from kit.core.generator import Generator
from kit.core.program import Program
from kit.hunts.conformance import conformance_folder


def hunted_suffixes() -> tuple[str, ...]:
    return tuple(suffix for each in formats().values() for suffix in each.hunted_suffixes)


@dataclass(frozen=True)
class Subject:
    """One model and one set of values. It is read only when its turn comes."""

    name: str
    model: Path
    inputs: tuple[Path, ...] = ()
    expected: tuple[Path, ...] = ()
    operator: str | None = None

    def program(self) -> Program:
        return Program.load(self.model, inputs=self.inputs or None, expected=self.expected or None)

    def arguments(self) -> list[str]:
        """What names it to the other commands."""
        values = (("--input", self.inputs), ("--expect", self.expected))
        return [str(self.model), *(w for f, paths in values for p in paths for w in (f, str(p)))]


@dataclass(frozen=True)
class Suite:
    """A folder of models, or the conformance cases of one version of onnx."""

    models: Path | None
    conformance: str | None = None

    @classmethod
    def at(cls, models: str | os.PathLike[str] | None) -> "Suite":
        if models is None:
            return cls(None, version("onnx"))
        return cls(Path(models).expanduser().resolve())

    def select(self, patterns: Iterable[str]) -> list[Subject]:
        """Those that match a pattern; all, if there is none."""
        subjects = list(self._subjects.values())
        chosen: set[Subject] = set()
        for pattern in patterns:
            by_operator = [s for s in subjects if s.operator and fnmatchcase(s.operator, pattern)]
            if not (matching := by_operator or [s for s in subjects if _named(s, pattern)]):
                known = {subject.operator or subject.name for subject in subjects}
                nearest = get_close_matches(pattern, known, n=1, cutoff=0)[0]
                raise KitError(
                    f"No model matches {pattern!r}. Give an operator, a part of a name, or a "
                    f"glob; the nearest is {nearest!r}."
                )
            chosen.update(matching)
        return [subject for subject in subjects if subject in chosen or not chosen]

    def program(self, name: str) -> Program:
        program = self.subject(name).program()
        return program if self.models else replace(program, is_public=True)

    def subject(self, name: str) -> Subject:
        if name not in self._subjects:
            raise KitError(f"{name!r} is no longer among {self}. Restore it, or hunt again.")
        return self._subjects[name]

    def __str__(self) -> str:
        if self.models:
            return f"the models in {self.models}"
        return f"the conformance cases of onnx {self.conformance}"

    @cached_property
    def _subjects(self) -> dict[str, Subject]:
        root = self.models or conformance_folder()
        if not root.is_dir():
            raise KitError(f"{root} is not a folder. Name a folder of models, or none for ONNX's.")
        if not (subjects := {subject.name: subject for subject in _walk(root)}):
            raise KitError(
                f"There is no model ({', '.join(hunted_suffixes())}) in {root}. Check the path."
            )
        return subjects


@dataclass(frozen=True)
class GeneratedSuite:
    """An endless series of programs, each of which follows from the seed and its number."""

    format: str
    generator: str  # its version
    seed: int
    operators: tuple[str, ...] = ()  # each program has one of them
    # Where the programs that failed are kept, which outlast the generator's version.
    kept_in: Path | None = field(default=None, compare=False, repr=False)

    @classmethod
    def steered_to(cls, patterns: Iterable[str], seed: int) -> "GeneratedSuite":
        if type(seed) is not int or seed < 0:
            raise KitError(f"--seed must be a whole number, 0 or more, not {seed!r}.")
        name, generator = next((n, g) for n, f in formats().items() if (g := f.generator()))
        operators = {op for pattern in patterns for op in _operators_matching(pattern, generator)}
        return cls(name, generator.version, seed, tuple(sorted(operators)))

    def name(self, index: int) -> str:
        return f"seed{self.seed}-{index:05}"

    def index(self, name: str) -> int:
        return int(name.rpartition("-")[2])

    def generate(self, name: str) -> Program:
        generator = format_named(self.format).generator()
        if not generator or generator.version != self.generator:
            raise KitError(
                f"{name} came from generator {self.generator}, which this kit does not have, and "
                "only programs that failed are kept. Hunt again, in another folder."
            )
        made = generator.generate(Random(name), self.operators)
        return Program(self.format, made.source, is_public=True).replace(inputs=made.inputs or None)

    def program(self, name: str) -> Program:
        if not self._folder_of(name):
            return self.generate(name)
        return replace(self.subject(name).program(), is_public=True)

    def subject(self, name: str) -> Subject:
        if not (folder := self._folder_of(name)) or not (found := next(_walk(folder), None)):
            raise KitError(f"{name} is not kept as a file. Save the finding's program() first.")
        return replace(found, name=name)

    def __str__(self) -> str:
        steered = f", with {' or '.join(self.operators)}" if self.operators else ""
        return f"programs from seed {self.seed} of generator {self.generator}{steered}"

    def _folder_of(self, name: str) -> Path | None:
        return self.kept_in / name if self.kept_in and (self.kept_in / name).is_dir() else None


AnySuite = Suite | GeneratedSuite


def _operators_matching(pattern: str, generator: Generator) -> list[str]:
    """The operator of that name, in either case; else those that match it as a glob or a part."""
    by_name = {operator.lower(): operator for operator in generator.operators}
    wanted = pattern.lower()
    if wanted in by_name:
        return [by_name[wanted]]
    glob = wanted if re.search(r"[*?\[]", wanted) else f"*{wanted}*"
    if wanted and (matching := [op for name, op in by_name.items() if fnmatchcase(name, glob)]):
        return matching
    nearest = by_name[get_close_matches(wanted, by_name, n=1, cutoff=0)[0]]
    raise KitError(
        f"The generator makes no operator like {pattern!r}; the nearest is {nearest!r}. "
        f"It makes: {', '.join(generator.operators)}."
    )


def _named(subject: Subject, pattern: str) -> bool:
    """Whether the pattern is a glob on the whole name, or a part of the name, in either case."""
    # ONNX's own runner puts `test_` before each name.
    names, wanted = (subject.name.lower(), f"test_{subject.name.lower()}"), pattern.lower()
    if re.search(r"[*?\[]", wanted):
        return names[0] == wanted or any(fnmatchcase(name, wanted) for name in names)
    return wanted in names[0] or (wanted.startswith("test_") and names[1].startswith(wanted))


def _walk(root: Path) -> Iterator[Subject]:
    for where, folders, files in os.walk(root):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        folder = Path(where)
        models = [
            folder / name
            for name in sorted(files)
            if name.lower().endswith(hunted_suffixes()) and not name.startswith(".")
        ]
        if len(models) == 1:
            yield from _with_values(models[0], root, folders, files)
        else:  # there is no telling whose the values would be
            yield from (Subject(_name(model, root), model) for model in models)


def _with_values(model: Path, root: Path, folders: list[str], files: list[str]) -> list[Subject]:
    folder = model.parent
    named_by_folder = model.stem == "model" and folder != root
    name = _name(folder if named_by_folder else model, root)
    operator = value_files().operator(folder)
    if data_sets := _numbered(folders, r"test_data_set_(\d+)"):
        return [
            Subject(f"{name}/{s}" if index else name, model, (folder / s,), (), operator)
            for index, s in enumerate(data_sets)
        ]
    inputs, expected = (
        tuple(folder / file for file in _numbered(files, rf"{stem}_(\d+)\.(?:npy|pb)"))
        for stem in ("input", "(?:expected|output)")
    )
    return [Subject(name, model, inputs, expected, operator)]


def _name(path: Path, root: Path) -> str:
    return os.fsencode(path.relative_to(root)).decode(errors="backslashreplace")


def _numbered(names: Iterable[str], pattern: str) -> list[str]:
    found = (match for name in names if (match := re.fullmatch(pattern, name, re.I)))
    return [match[0] for match in sorted(found, key=lambda match: int(match[1]))]

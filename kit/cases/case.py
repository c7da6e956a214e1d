"""A documented bug: its reproducer, its config, and its verdict on each release."""

import os
from pathlib import Path
from typing import Any

from kit.cases.schema import Variant, read_case_file
from kit.compilers.registry import select, select_one
from kit.core.display import Displayable
from kit.core.errors import KitError
from kit.core.locations import CASES
from kit.core.program import Program
from kit.core.values.literals import is_literal

CASE_FILE = "case.toml"


class Case(Displayable):
    """Open one by its name, or by the path of its folder."""

    def __init__(self, name: str | os.PathLike[str]) -> None:
        self.folder = _find(name)
        self.name = self.folder.name
        self._file = file = read_case_file(self.folder / CASE_FILE)
        self._programs: dict[str, Program] = {}
        self.title, self.cause, self.layer = file.title, file.cause.strip(), file.layer
        self.links, self.guilty_pass, self.notebook = file.links, file.guilty_pass, file.notebook
        self.symptom, self.upstream_search = file.symptom.strip(), file.upstream_search
        self.status = file.status or ("fixed" if file.fixed else "open")
        if self.status == "open" and file.fixed:
            raise KitError(f"{self.folder / CASE_FILE} is open and also fixed. Remove one of them.")
        try:
            recorded = {select_one(name): verdict for name, verdict in file.verdicts.items()}
            self.affected = file.affected and str(select_one(file.affected))
            self.fixed = file.fixed and str(select_one(file.fixed))
            self._variants = [(select(variant.on), variant) for variant in file.variants]
        except KitError as error:
            raise KitError(f"In {self.folder / CASE_FILE}: {error}") from error
        if not recorded:
            raise KitError(f"{self.folder / CASE_FILE} has no verdicts. Record at least one.")
        self.verdicts = {str(t): recorded[t] for t in sorted(recorded, key=lambda t: t.order)}

    def program(self, on: str | None = None) -> Program:
        """The reproducer, as the given release needs it; by default, the affected one."""
        table = self._file.program
        source = self._variant(on, "source") or table.source
        if source not in self._programs:
            self._programs[source] = Program.load(
                self._inside(source),
                inputs=self._values(table.inputs),
                expected=self._values(table.expected),
                reference=table.reference,
                function=table.function,
                seed=table.seed,
            )
        return self._programs[source]

    def options(self, on: str | None = None) -> dict[str, Any]:
        """The backend and the other keyword arguments to give `check` on that release."""
        options = self._file.config.model_dump(exclude_none=True)
        flags = self._variant(on, "flags")
        return options if flags is None else {**options, "flags": flags}

    def to_json(self) -> dict[str, Any]:
        shown = ("name", "title", "symptom", "cause", "layer", "status", "affected", "fixed")
        more = ("links", "upstream_search", "guilty_pass", "verdicts")
        return {name: getattr(self, name) for name in (*shown, *more)}

    def __repr__(self) -> str:
        return f"<Case {self.name}: {self.title}>"

    def _variant(self, on: str | None, key: str) -> Any:
        name = on or self.affected
        toolchain = select_one(name) if name else None
        if toolchain and not any(toolchain in toolchains for toolchains, _ in self._variants):
            # A build newer than every recorded release is most like the newest of them.
            recorded = (t for t in select(self.verdicts) if t.compiler == toolchain.compiler)
            newest = max(
                (t for t in recorded if t.version), key=lambda t: t.order, default=toolchain
            )
            toolchain = min(toolchain, newest, key=lambda t: t.order)
        chosen: list[Variant] = [v for toolchains, v in self._variants if toolchain in toolchains]
        return next((getattr(v, key) for v in chosen if getattr(v, key) is not None), None)

    def _values(self, values: list[Any] | None) -> list[Any] | None:
        return values and [
            self._inside(v) if isinstance(v, str) and not _is_inline(v) else v for v in values
        ]

    def _inside(self, name: str) -> Path:
        path = (self.folder / name).resolve()
        if not path.is_relative_to(self.folder):
            raise KitError(f"Case {self.name} names {name!r}, outside its folder. Move it inside.")
        return path


def list_cases() -> list[Case]:
    """The cases that come with the kit."""
    return [Case(path.parent) for path in sorted(CASES.glob(f"*/{CASE_FILE}"))]


def _is_inline(value: str) -> bool:
    return is_literal(value) and "@" not in value


def _find(name: str | os.PathLike[str]) -> Path:
    path = Path(name).expanduser()
    for folder in (CASES / path, path, *[path.parent][: path.name == CASE_FILE]):
        if (folder / CASE_FILE).is_file():
            return folder.resolve()
    raise KitError(f"There is no case {str(name)!r}. `kit cases` lists them; a folder works too.")

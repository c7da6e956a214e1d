"""One check of a hunt, as little of it as is worth keeping by the thousand."""

import json
import re
import shlex
from dataclasses import dataclass, field
from typing import Any

from kit.compilers.registry import FAMILIES
from kit.core.display import Displayable
from kit.core.errors import Verdict
from kit.core.program import Program
from kit.hunts.suite import Suite

# Worst first.
CATEGORIES = (
    "silently-wrong",
    "crash-or-hang",
    "other-error",
    "not-supported",
    "not-judged",
    "passed",
)
_OPTION_NAMES = {"flags": "flag", "passes": "pass"}


@dataclass(frozen=True, repr=False)
class Finding(Displayable):
    name: str
    toolchain: str
    options: dict[str, Any]  # the backend, and the other keyword arguments for `check` or `triage`
    verdict: Verdict
    _suite: Suite = field(compare=False)
    _stamp: str = ""  # of the model and the build; empty if it is worth trying again
    operator: str | None = None
    signature: str | None = None
    message: str = ""
    notes: tuple[str, ...] = ()
    emulated: bool = False

    @property
    def category(self) -> str:
        """What the verdict means to someone looking for bugs."""
        if self.verdict == Verdict.OK:
            return "passed"
        if self.verdict == Verdict.WRONG:
            return "silently-wrong"
        if not self.verdict.failed:
            return "not-judged"
        died = re.fullmatch(r"SIG[A-Z]+", self.signature or "")
        if died or self.verdict in (Verdict.CRASH, Verdict.TIMEOUT):
            return "crash-or-hang"
        declines = FAMILIES[self.toolchain.partition("@")[0]].declines
        return "not-supported" if declines(self.message) else "other-error"

    @property
    def config(self) -> str:
        """The options in a few words, to tell a hunt's configs apart."""
        return shlex.join([self.options["backend"], *_words(_without_limits(self.options))])

    def program(self) -> Program:
        """The model with its values, for `kit.triage` and the rest."""
        return self._suite.subject(self.name).program()

    def command(self) -> str:
        """The `kit triage` command for it."""
        where = ["--on", self.toolchain, "--backend", self.options["backend"]]
        folder = "triage-" + re.sub(r"[^\w.-]+", "-", self.name)
        arguments = self._suite.subject(self.name).arguments()
        return shlex.join(
            ["kit", "triage", *arguments, *where, *_words(self.options), "-o", folder]
        )

    def to_json(self) -> dict[str, Any]:
        shown = ("name", "operator", "toolchain", "options", "verdict", "category", "signature")
        record = {key: getattr(self, key) for key in (*shown, "message", "notes", "emulated")}
        return {**record, "backend": self.options["backend"]}

    def __repr__(self) -> str:
        verdict = f"{self.verdict}{' (emulated)' * self.emulated}"
        message = f": {self.message}" if self.message else ""
        return f"{self.name} on {self.toolchain} {self.config}: {verdict}{message}"

    @property
    def _slot(self) -> tuple[str, str, str]:
        return slot(self.name, self.toolchain, self.options)


def slot(name: str, toolchain: str, options: dict[str, Any]) -> tuple[str, str, str]:
    """What was asked. A later answer replaces an earlier one."""
    return name, toolchain, json.dumps(_without_limits(options), sort_keys=True)


def _without_limits(options: dict[str, Any]) -> dict[str, Any]:
    """Raising a limit asks nothing new of the checks that stayed within it."""
    return {name: value for name, value in options.items() if name not in ("timeout", "memory")}


def _words(options: dict[str, Any]) -> list[str]:
    return [
        f"--{_OPTION_NAMES.get(name, name).replace('_', '-')}={value}"
        for name, values in options.items()
        for value in (values if isinstance(values, list) else [values])
        if name != "backend"
    ]

"""The two ways in which a request can end early."""

from enum import StrEnum


class Verdict(StrEnum):
    """What one compiler build did with one program."""

    OK = "ok"
    COMPILED = "compiled"
    WRONG = "wrong"
    COMPILE_ERROR = "compile-error"
    CRASH = "crash"
    RUNTIME_ERROR = "runtime-error"
    TIMEOUT = "timeout"
    UNTESTED = "untested"

    def __repr__(self) -> str:
        return repr(self.value)

    @property
    def failed(self) -> bool:
        """Whether this is evidence of a bug."""
        return self not in (Verdict.OK, Verdict.COMPILED, Verdict.UNTESTED)


class KitError(Exception):
    """The request itself is at fault. The message names the cause and the remedy."""


class Failure(Exception):
    """A compile or a run gave no result. `check` turns this into an outcome."""

    def __init__(self, verdict: Verdict, message: str, signature: str | None = None) -> None:
        super().__init__(message)
        self.verdict = verdict
        self.message = message
        self.signature = signature


class Untested(Failure):
    """Something other than the compiler's quality stood in the way."""

    def __init__(self, reason: str) -> None:
        super().__init__(Verdict.UNTESTED, reason)


class Unrecognised(Untested):
    """This release does not know a flag, a pass or the program's syntax."""


class CannotRun(Failure):
    """The program compiled, and this machine has no way to run it."""

    def __init__(self, reason: str) -> None:
        super().__init__(Verdict.COMPILED, reason)

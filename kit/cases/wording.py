"""How to say in a sentence that a program fails."""

from collections.abc import Sequence

from kit.core.errors import Verdict

NAMED_OPS = 4
_FAILURES = {
    Verdict.WRONG: "gives a wrong result",
    Verdict.COMPILE_ERROR: "does not compile",
    Verdict.CRASH: "crashes the compiler",
    Verdict.RUNTIME_ERROR: "fails when it runs",
    Verdict.TIMEOUT: "passes the time limit",
    Verdict.REGRESSED: "has regressed",
}


def failure_in_words(verdict: Verdict) -> str:
    """The rest of a sentence that starts "The program"."""
    return _FAILURES.get(verdict, f"has the verdict {verdict}")


def program_in_words(ops: Sequence[str]) -> str:
    """Return words such as "program with Slice and Transpose"."""
    if not ops or len(ops) > NAMED_OPS:
        return "small program"
    if len(ops) == 1:
        return f"program with {ops[0]}"
    return f"program with {', '.join(ops[:-1])} and {ops[-1]}"

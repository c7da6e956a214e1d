"""Find the one rewrite, inside the guilty pass, after which the program first has the bug."""

from collections.abc import Sequence
from functools import partial

from kit.analysis.bisect.edges import find_edge
from kit.analysis.blame.handover import IrTest
from kit.analysis.blame.result import Rewrite
from kit.analysis.rewrites import PassSteps
from kit.core.errors import Failure, Untested, Verdict
from kit.core.predicate import Answer
from kit.execution.parallel import cores, gather
from kit.ir.diff import Diff
from kit.ir.trace import Snapshot

PROBE_BUDGET = 40
FEW_REWRITES = 8


def first_wrong_rewrite(steps: PassSteps, snapshot: Snapshot, has_bug: IrTest) -> Rewrite | None:
    """Return the rewrite after which the IR first has the bug, in a pass that ran to its end.

    None if the pass's own code or a folder is at fault.
    """
    answers: dict[str, Answer] = {}

    def ask(count: int) -> Answer:
        result = steps.after(count)
        if isinstance(result, Failure) or not (ir := steps.build.in_place(snapshot, result)):
            return Answer.UNKNOWN
        if ir not in answers:
            answers[ir] = has_bug(ir)
        return answers[ir]

    if not steps.attempts or ask(0) is not Answer.NO:
        return None
    # Most attempts change nothing, so with few rewrites it is cheaper to find those first.
    counts = steps.rewrites(FEW_REWRITES) or range(1, len(steps.attempts) + 1)
    low, high = find_edge(
        -1,
        len(counts) - 1,
        lambda positions: [ask(counts[position]) for position in positions],
        budget=PROBE_BUDGET,
    )
    if high != low + 1:
        return None
    before, after = steps.after(counts[high] - 1), steps.after(counts[high])
    if not isinstance(before, str) or not isinstance(after, str) or before == after:
        return None
    return _rewrite(steps, counts[high], (before, after))


def failing_rewrite(steps: PassSteps, verdict: Verdict) -> Rewrite | None:
    """Return the rewrite in which a pass crashes, or after which it first fails."""
    if not steps.attempts or verdict == Verdict.TIMEOUT:
        return None
    if verdict == Verdict.CRASH:
        return _rewrite(steps, len(steps.attempts), None) if steps.attempts[-1].crashed else None

    def fails(count: int) -> Answer:
        result = steps.after(count)
        if isinstance(result, Untested):
            return Answer.UNKNOWN
        return Answer.YES if isinstance(result, Failure) else Answer.NO

    def fail(counts: Sequence[int]) -> list[Answer]:
        return gather([partial(fails, count) for count in counts])

    if fails(0) is not Answer.NO:
        return None
    low, high = find_edge(0, len(steps.attempts), fail, width=cores(), budget=PROBE_BUDGET)
    if high != low + 1:
        return None
    before, after = (steps.after(count, verify=False) for count in (low, high))
    both = isinstance(before, str) and isinstance(after, str)
    return _rewrite(steps, high, (str(before), str(after)) if both else None)


def _rewrite(steps: PassSteps, count: int, texts: tuple[str, str] | None) -> Rewrite:
    attempt = steps.attempts[count - 1]
    titles = (f"before {attempt.pattern}", f"after {attempt.pattern}")
    return Rewrite(attempt.pattern, attempt.op, Diff(*texts, titles) if texts else None)

"""Compare the cells of a sweep with each other, where nothing says what is right."""

import shlex
from collections.abc import Callable, Sequence
from dataclasses import replace

from kit.analysis.check.tasks import CheckTask
from kit.core.errors import Reason, Verdict
from kit.core.judging.bounds import default_bounds
from kit.core.judging.compare import judge_within
from kit.core.options import as_arguments
from kit.core.outcome import Outcome

CheckOne = Callable[[CheckTask], Outcome]


def grouped(
    tasks: Sequence[CheckTask], outcomes: Sequence[Outcome], names: Sequence[str], check: CheckOne
) -> list[Outcome]:
    """The outcomes, with a `group` for each that ran with no reference. Group 1 is the largest.

    Two cells are in different groups only if one would be `wrong` with the other as reference.
    """
    ran = [n for n, o in enumerate(outcomes) if o.reason == Reason.NO_REFERENCE and o.outputs]
    if len(ran) < 2:
        return list(outcomes)
    groups: list[list[int]] = []
    differences: dict[frozenset[int], str] = {}
    doubts: dict[int, str] = {}
    for cell in ran:
        for group in groups:
            first = group[0]
            if _is_close(tasks[cell], outcomes[cell], outcomes[first]):
                break
            judged = check(_against(tasks[cell], tasks[first]))
            if judged.verdict == Verdict.WRONG:
                difference = judged.message.replace(", expected ", " against ")
                differences[frozenset((cell, first))] = f"{names[cell]}: {difference}"
                continue
            if judged.verdict != Verdict.OK:
                doubts[cell] = f"its values are not quite those of {names[first]}: {judged.message}"
            break
        else:
            groups.append(group := [])
        group.append(cell)

    groups.sort(key=len, reverse=True)
    results = list(outcomes)
    for number, group in enumerate(groups, 1):
        message = f"agrees with the other {len(ran) - 1} that ran; there is no reference"
        if len(groups) > 1:
            other = groups[0] if number > 1 else groups[1]
            difference = differences[frozenset((group[0], other[0]))]
            message = f"disagrees with {names[other[0]]} (in {difference})"
        for cell in group:
            outcome = outcomes[cell]
            unused = tasks[cell].program.unused_values
            results[cell] = replace(
                outcome,
                group=number,
                message=f"{unused}; {message}" if unused else message,
                notes=(*outcome.notes, *([doubts[cell]] if cell in doubts else ())),
            )
    return results


def _is_close(task: CheckTask, outcome: Outcome, other: Outcome) -> bool:
    """Most cells agree to a few last places, which needs no further run to tell."""
    if task.setup.options.has_tolerance:
        return False
    bounds = tuple(default_bounds(output, None) for output in other.outputs)
    return judge_within(outcome.outputs, other.outputs, bounds).verdict == Verdict.OK


def _against(task: CheckTask, other: CheckTask) -> CheckTask:
    words = [str(other.setup.toolchain), *as_arguments(other.setup.options.as_keywords())]
    return replace(task, program=replace(task.program, reference=shlex.join(words)))

"""For a regression that no pass was named for: the passes without which it goes away.

They are left out one at a time, since without all of them a program is slow for that very reason.
"""

from dataclasses import replace

from kit.analysis.blame.result import Blame, Method
from kit.analysis.check.bug import Bug
from kit.analysis.trace import record_trace
from kit.compilers.capabilities import LeavingOut, Tracing
from kit.compilers.registry import open_build, select_one
from kit.core.errors import Failure
from kit.core.progress import Listener
from kit.execution.job import Job

MOST_PASSES = 24  # each costs a measurement


def with_costly_passes(blame: Blame, bug: Bug, report: Listener) -> Blame:
    build, setup = open_build(bug.setup.toolchain), bug.setup
    if blame.pass_name or not (isinstance(build, LeavingOut) and isinstance(build, Tracing)):
        return blame
    try:
        with Job(setup.options) as job:
            optional = build.optional_passes(bug.program, job)
    except Failure:
        return blame
    trace = record_trace(bug.program, setup.without_metric(), False)
    changing = (step for step in trace[1:] if step.text != trace[step.index - 1].text)
    active = dict.fromkeys(name for s in changing for name in (*s.together_with, s.name))
    names = [name for name in active if name in optional]
    if not names or len(names) > MOST_PASSES:
        return blame
    # The baseline keeps all its passes.
    baseline = setup.baseline or (bug.program, setup.on(select_one(str(setup.options.good))))
    cures = []
    for name in names:
        report(f"measuring without {name}")
        without = replace(setup, options=build.without_passes(setup.options, [name]))
        if bug.probe(setup=replace(without, baseline=baseline)).is_no:
            cures.append(name)
    if not cures:
        summary = f"{blame.summary} Leaving out any one pass does not cure it."
        return replace(blame, summary=summary)
    summary = (
        f"Leaving out {' or '.join(cures)} cures the regression. The cost may lie in such a pass, "
        "or in the passes and kernels that it leads to."
    )
    return replace(
        blame,
        summary=summary,
        method=Method.LEFT_OUT,
        pass_name=cures[0] if len(cures) == 1 else None,
        candidates=tuple(cures),
        cured_by_leaving_out=(cures[-1],),
    )

"""The finder's index of the cases. It is a script, since a page on file:// cannot fetch data."""

import json
import re
from collections.abc import Sequence
from typing import Any

import layout

from kit.cases.case import Case
from kit.cases.summary import Summary, in_pipeline_order
from kit.compilers.registry import select
from kit.core.errors import KitError, Verdict

# What people call each kind of failure. The usual name is first, and counts as a phrase too.
FAILURE_WORDS = {
    Verdict.WRONG: "wrong result incorrect bad output values numbers mismatch differ miscompile",
    Verdict.COMPILE_ERROR: "compile error compilation build import fails failure refused rejected",
    Verdict.CRASH: "crash segfault segmentation SIGSEGV abort assertion died stack dump",
    Verdict.RUNTIME_ERROR: "runtime error run execution fails failure",
    Verdict.TIMEOUT: "hang timeout stuck freezes forever infinite loop never finishes slow",
    Verdict.REGRESSED: "slow slower slowdown performance regression latency time size memory",
}


def finder_index(cases: Sequence[Case]) -> str:
    summaries = [Summary.of(case) for case in cases]
    records = [_record(summary) for summary in summaries]
    recorded = select(release for case in cases for release in case.verdicts)
    choices = {
        "op": sorted({op for record in records for op in record["op"]}, key=str.lower),
        "compiler": sorted({summary.compiler for summary in summaries}),
        "release": [str(t) for t in sorted(recorded, key=lambda t: t.order) if t.version],
        "layer": in_pipeline_order(summary.layer for summary in summaries),
        "status": sorted({case.status for case in cases}),
    }
    return f"const KIT_INDEX = {json.dumps({'cases': records, 'choices': choices})};\n"


def _record(summary: Summary) -> dict[str, Any]:
    case, ops = summary.case, _ops(summary.case)
    lesson = layout.lesson_page(case)
    options = case.options()
    settings = [str(options.get(key, "")) for key in ("backend", "target", "opt_level", "mode")]
    return {
        "name": case.name,
        "title": case.title,
        "symptom": case.symptom,
        "message": case.message or "",
        "failure": summary.failure,
        "fixed": case.fixed,
        "url": layout.url_of(layout.case_page(case)),
        "lesson": lesson and layout.url_of(lesson),
        # The values that pass each filter.
        "op": ops,
        "compiler": [summary.compiler],
        "release": summary.releases,
        "layer": [summary.layer],
        "status": [case.status],
        # Searched, and not shown.
        "ops": " ".join(ops),
        "issues": " ".join(re.findall(r"/(\d+)\b", " ".join(case.links.values()))),
        "kind": FAILURE_WORDS.get(summary.failure, ""),
        "setup": " ".join([summary.compiler, summary.layer, case.guilty_pass or "", *settings]),
        "cause": case.cause,
    }


def _ops(case: Case) -> list[str]:
    try:
        return case.program().op_names
    except KitError:
        return []  # a reproducer that cannot be read is still found by its words

"""Record the IR after each pass, and compare any two snapshots."""

from typing import Unpack

import numpy as np

from kit.analysis.check.check import cache_key
from kit.analysis.check.compile import open_for
from kit.compilers.registry import DEFAULT_BACKEND, DEFAULT_TOOLCHAIN, configure, select_one
from kit.core.errors import Failure, KitError, Verdict
from kit.core.options import Config, Options
from kit.core.program import Program
from kit.core.progress import progress
from kit.core.toolchain import Toolchain
from kit.execution import cache as store
from kit.execution.job import Job
from kit.ir.diff import Diff
from kit.ir.trace import Edit, Snapshot, Trace


def trace(
    program: Program,
    on: str = DEFAULT_TOOLCHAIN,
    backend: str = DEFAULT_BACKEND,
    *,
    cache: bool = True,
    **options: Unpack[Options],
) -> Trace:
    """Compile with dumps. If no IR came of it, the trace is empty and its verdict says why."""
    toolchain = select_one(on)
    return record_trace(program, toolchain, configure(toolchain, backend, options), cache)


def record_trace(
    program: Program, toolchain: Toolchain, config: Config, cache: bool, complete: bool = False
) -> Trace:
    try:
        with progress(f"Tracing {toolchain}"), Job(config) as job:
            compiler = open_for(program, toolchain, config)
            source = Program(program.format, program.source)
            key = (
                cache_key(f"trace {complete}", source, toolchain, compiler, config)
                if cache
                else None
            )
            if key and (entry := store.load(key)):
                return _restored(entry)
            result = compiler.trace(program, job, complete)
    except Failure as failure:
        return Trace(
            str(toolchain), config.backend, (), verdict=failure.verdict, message=str(failure)
        )
    if key and result.verdict != Verdict.TIMEOUT:
        edits = [{**vars(edit), "packed": len(edit.packed)} for edit in result._edits]
        packed = np.frombuffer(b"".join(edit.packed for edit in result._edits), np.uint8)
        store.save(key, {**vars(result), "_edits": edits}, {"packed": (packed,)})
    return result


def diff(before: Snapshot | str, after: Snapshot | str) -> Diff:
    """Compare two snapshots or texts, hiding renumbered values but not changed operands."""
    texts, titles, language = [], [], "mlir"
    for side, title in ((before, "before"), (after, "after")):
        if isinstance(side, Snapshot):
            title, language = f"{side._trace.toolchain}, after {side.name}", side._trace._language
        elif not isinstance(side, str):
            raise KitError(f"Cannot diff a {type(side).__name__}. Give a snapshot, or a text.")
        texts.append(side if isinstance(side, str) else side.text)
        titles.append(title)
    return Diff(texts[0], texts[1], (titles[0], titles[1]), language)


def _restored(entry: store.Entry) -> Trace:
    record, arrays = entry
    packed, position, edits = arrays["packed"][0], 0, []
    for fields in record["_edits"]:
        start, position = position, position + fields["packed"]
        fields.update(packed=packed[start:position].tobytes())
        fields.update({name: tuple(v) for name, v in fields.items() if isinstance(v, list)})
        edits.append(Edit(**fields))
    record.update(_edits=edits, verdict=Verdict(record["verdict"]))
    return Trace(**record)

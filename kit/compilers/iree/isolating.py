"""Find the iree-opt command that does what one pass did in a compilation.

Before 3.12 a dump does not show the pass's options, and a crash leaves no dump at all. So commands
are tried until one prints the same IR, or fails in the same way.
"""

import functools
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from kit.compilers.capabilities import PassRun
from kit.compilers.iree import layout
from kit.compilers.iree.diagnostics import require_success, without_names
from kit.compilers.iree.releases import backend_of
from kit.compilers.iree.syntax import respelled
from kit.compilers.iree.tools import QUERY_SECONDS, Tools
from kit.core.errors import Failure, Untested, Verdict
from kit.execution.job import Job
from kit.execution.process import Finished, run_process
from kit.ir.diff import Diff
from kit.ir.trace import Snapshot, Trace

HANG_SECONDS = 10.0
TRIED_NUMBERS = range(6)  # for an option such as a tiling level
MOST_CHANGED_OPTIONS = 4
_KERNEL_MODULE = ["builtin.module", "hal.executable", "hal.executable.variant", "builtin.module"]
# Where IREE's pipelines nest passes.
_ANCHORS = (
    ["builtin.module"],
    ["builtin.module", "util.func"],
    ["builtin.module", "func.func"],
    [*_KERNEL_MODULE, "func.func"],
    _KERNEL_MODULE,
    _KERNEL_MODULE[:3],
    _KERNEL_MODULE[:2],
    ["builtin.module", "any"],
    ["builtin.module", "flow.executable", "builtin.module", "func.func"],
    ["builtin.module", "vm.module", "vm.func"],
)
# A kernel's binary holds source locations, which printed IR has lost.
_BINARY = re.compile(r'data = dense<"0x\w+"> : vector<\d+xi8>')
_OPTION = re.compile(r"^        --([\w-]+)(=<\w+>)? .*\n((?:    =.*\n)*)", re.M)


def run_opt(tools: Tools, run: PassRun, job: Job, *flags: str) -> tuple[Finished, str]:
    """How iree-opt ended, and what it printed."""
    source, result = job.folder / "before.mlir", job.folder / "after.mlir"
    source.write_text(respelled(run.ir, tools.toolchain.packaged_version))
    result.write_text("")
    command = [f"--pass-pipeline={run.pipeline}", *run.flags, *flags, "--mlir-disable-threading"]
    finished = job.execute(
        "iree-opt",
        [tools.tool("iree-opt"), source, *command, "--mlir-print-local-scope", "-o", result],
        environment={"LLVM_DISABLE_SYMBOLIZATION": "1"},  # it would take longer than the pass
    )
    text = result.read_text(errors="replace") if result.exists() else ""
    return finished, text.partition("\n{-#")[0].strip("\n")


def run_alone(tools: Tools, run: PassRun, job: Job, *flags: str) -> str:
    finished, printed = run_opt(tools, run, job, *flags)
    if finished.status == 1 and not run_opt(tools, _without_passes(run), job)[0].ok:
        raise Untested(f"{tools.toolchain} cannot parse the IR from before the pass")
    require_success(finished)
    return printed


def in_place(snapshot: Snapshot, result: str) -> str | None:
    """The module with `result` where the snapshot has what its pass made."""
    if not (span := snapshot.edit.span):
        return result
    lines = layout.with_one_kernel_compiled(snapshot).split("\n")
    own = snapshot.trace.lines_at(snapshot.index)
    top = layout.top_level_op(own, span[0])
    if own[top.start] not in lines:
        return None
    place = layout.top_level_op(lines, lines.index(own[top.start]))
    spliced = layout.with_op_from(lines, (place.start, place.stop), result.split("\n"))
    return None if spliced is None else "\n".join(spliced)


def isolate(tools: Tools, snapshot: Snapshot, job: Job) -> PassRun | None:
    """Return how to run alone a pass that ran to its end."""
    trace, edit = snapshot.trace, snapshot.edit
    lines = trace.lines_at(snapshot.index - 1)
    wanted = _BINARY.sub("", snapshot.text)

    def distance(run: PassRun) -> float:
        try:
            finished, printed = run_opt(tools, run, job)
        except Failure:
            return float("inf")
        made: list[str] | None = printed.split("\n")
        if edit.span and made:
            made = layout.with_op_from(lines, edit.span, made)
        if not finished.ok or not made:
            return float("inf")
        difference = Diff(_BINARY.sub("", "\n".join(made)), wanted)
        return len(difference.added) + len(difference.removed)

    anchor = layout.enclosing_ops(lines, edit.span[0] if edit.span else 0, edit.indent)
    known = _known_options(snapshot.name, edit.options, job)
    modules = list(_modules(trace, lines, edit.span))
    for ir in modules:
        for flags in dict.fromkeys([(), job.options.flags]):
            for options in known:
                run = PassRun("mlir", ir, _pipeline(anchor, snapshot.name, options), flags)
                if not distance(run):
                    return run

    # Change one option at a time, for as long as that brings the result closer.
    def with_options(options: tuple[str, ...]) -> PassRun:
        return PassRun("mlir", modules[0], _pipeline(anchor, snapshot.name, " ".join(options)))

    chosen: tuple[str, ...] = ()
    closest = distance(with_options(chosen))
    for _ in range(MOST_CHANGED_OPTIONS):
        start = chosen
        for setting in _settings(tools, snapshot.name, job):
            if any(setting.partition("=")[0] == each.partition("=")[0] for each in start):
                continue
            if (measured := distance(with_options((*start, setting)))) < closest:
                chosen, closest = (*start, setting), measured
            if not closest:
                return with_options(chosen)
        if chosen == start:
            break
    return None


def isolate_failure(tools: Tools, trace: Trace, job: Job) -> PassRun | None:
    """Return how to run alone the pass in which the trace stopped."""
    name, last = trace.stopped_in, trace[-1].edit
    if not name:
        return None
    lines = trace.lines_at(len(trace) - (2 if last.failed else 1))
    anchors = list(_ANCHORS)
    if last.failed:
        anchors = [layout.enclosing_ops(lines, last.span[0] if last.span else 0, last.indent)]
    text = "\n".join(lines)
    anchors = [each for each in anchors if all(op in f"any builtin.{text}" for op in each[1:])]
    known = _known_options(name, last.options if last.failed else "", job)
    limits = job.options.changed(timeout=min(job.options.timeout, HANG_SECONDS))
    with Job(limits if trace.verdict == Verdict.TIMEOUT else job.options) as trial:
        runs = (
            PassRun("mlir", ir, _pipeline(anchor, name, options), flags)
            for options in (*known, *_settings(tools, name, job))
            for ir in _modules(trace, lines, last.span)
            for anchor in anchors
            for flags in dict.fromkeys([(), job.options.flags if options in known else ()])
        )
        return next((run for run in runs if _fails_alike(tools, run, trace, trial)), None)


def _fails_alike(tools: Tools, run: PassRun, trace: Trace, job: Job) -> bool:
    try:
        require_success(run_opt(tools, run, job)[0])
    except Failure as failure:
        if failure.verdict != Verdict.COMPILE_ERROR:
            return failure.verdict == trace.verdict
        return without_names(failure.message) == without_names(trace.message)
    return False


def _modules(trace: Trace, lines: list[str], span: tuple[int, int] | None) -> Iterator[str]:
    """What to run the pass on: its function or executable alone, and then the whole module."""
    texts = ["\n".join(lines)]
    if span:
        texts.insert(0, "\n".join(["module {", *lines[layout.top_level_op(lines, span[0])], "}"]))
    for text in dict.fromkeys(texts):
        yield text + (trace.trailer if "dense_resource" in text else "")


def _known_options(name: str, printed: str, job: Job) -> list[str]:
    """The defaults, then those in the dump's banner, or in the user's passes and flags."""
    given = " ".join([*job.options.passes, *job.options.flags])
    named = re.findall(re.escape(name) + r"\{([^{}]*)\}", given)
    # An option that is printed with no value does not parse back.
    return list(dict.fromkeys(["", *named, re.sub(r"\S+=(?= |$)", "", printed).strip()]))


def _settings(tools: Tools, name: str, job: Job) -> Iterator[str]:
    """Each value to try for each of the pass's options, by iree-opt's own help."""
    entry = rf"^      --{re.escape(name)} .*\n((?:(?:        --|    =).*\n)*)"
    found = re.search(entry, _help(tools.tool("iree-opt"), tools.identity), re.M)
    for option, kind, choices in _OPTION.findall(found[1] if found else ""):
        values: list[object] = ["true", "false"]
        if kind in ("=<int>", "=<long>", "=<uint>", "=<ulong>"):
            values = [*TRIED_NUMBERS]
        elif option == "target":  # the HAL's passes take the name of a backend
            backend = backend_of(job.options)
            values = [job.options.backend, *backend.other_names]
        elif kind:
            values = re.findall(r"^    =([\w-]+)", choices, re.M)
        yield from (f"{option}={value}" for value in values)


@functools.cache
def _help(tool: Path, identity: str) -> str:
    return run_process([tool, "--help"], seconds=QUERY_SECONDS).stdout


def _pipeline(anchor: list[str], name: str, options: str) -> str:
    text = f"{name}{{{options}}}" if options else name
    return "".join(f"{op}(" for op in anchor) + text + ")" * len(anchor)


def _without_passes(run: PassRun) -> PassRun:
    return replace(run, pipeline="builtin.module()", flags=())

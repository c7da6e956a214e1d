"""Hand IR from the middle of the pipeline to iree-compile."""

import functools
import re
from enum import StrEnum

from kit.compilers.capabilities import Resumption
from kit.ir.trace import Trace

_TARGETS = re.compile(r"^  util\.global private @__device_\d+ = #hal\.device\..*\n", re.M)
_MODULE_TARGETS = re.compile(
    r"\A(module(?: @\S+)?) attributes \{.*(?:stream\.affinity|hal\.device).*\} \{$", re.M
)
_TARGET_IS_FIXED = re.compile(
    r"\b(?:stream\.(?!affinity)\w+|hal\.executable[ .](?!target<)|vm\.module)"
)
_PIPELINE = re.compile(r"(translation_info<(?:pipeline = )?)(#[\w.]+<\w+>|(?!pipeline)[A-Z]\w+)")
_EXPORT = re.compile(r"^( *)hal\.executable\.export \w+ (@\S+).*\{\n(?:.*\n)*?\1\}.*", re.M)
_COUNT_UNKNOWN = "workgroup_count_from_slice"
_HALF_DONE = {
    r"flow\.executable\.export (?!.*workgroups).*$|flow\.dispatch\.workgroups(?![\s\S]* count\()": (
        "it has a dispatch without its count of workgroups, which "
        "iree-dispatch-creation-materialize-default-workgroup-count-region adds"
    ),
    r"\bstream\.(?:tensor|async|cmd)\.": "it is inside the stream phase",
}


class Start(StrEnum):
    """Where iree-compile takes the IR up."""

    TOP = "from the start"
    VM = "from the VM"
    FINISHED_VM = "as a finished VM module"
    STREAM = "from the stream phase"
    HAL = "from the HAL phase"
    AFTER_CODEGEN = "after code generation"
    CODEGEN = "from code generation"
    SKIPPING_PIPELINE = "without the kernel's pipeline"


def resumptions(ir: str, trace: Trace | None, retarget: bool) -> dict[str, Resumption]:
    """Return the IR and flags for each start, the most faithful first."""
    trailer = trace.trailer if trace else ""

    def resumed(phase: str, text: str = ir) -> Resumption:
        return Resumption("mlir", text + trailer, (f"--compile-from={phase}",))

    if not _TARGET_IS_FIXED.search(ir):
        return {Start.TOP: Resumption("mlir", without_targets(ir) + trailer)}
    if retarget:
        return {}
    if re.search(r"^  vm\.module ", ir, re.M):
        return {Start.VM: resumed("hal"), Start.FINISHED_VM: resumed("vm")}
    if "stream.cmd." not in ir and not re.search(r"^  hal\.executable ", ir, re.M):
        if "stream." in ir.partition("\n")[2]:
            return {Start.STREAM: resumed("flow")}
        return {Start.VM: resumed("hal")}
    if not re.search(r"^  hal\.executable ", ir, re.M):
        return {Start.HAL: resumed("stream")}
    if "stream.cmd." not in ir:
        return {
            Start.AFTER_CODEGEN: resumed("executable-targets"),
            Start.VM: resumed("hal"),
        }
    # The pass that distributes a kernel also edits its export op, which its dump does not show.
    if trace and lacks_workgroup_count(ir):
        exports = _final_exports(trace)
        ir = _EXPORT.sub(lambda export: exports.get(export[2], export[0]), ir)
    found: dict[str, Resumption] = {Start.CODEGEN: resumed("executable-sources", ir)}
    # Run again on IR that is already tiled, a kernel's pipeline often fails; it can be skipped.
    skipped = _PIPELINE.sub(
        lambda m: m[1] + ("#iree_codegen.no_pipeline" if "#" in m[2] else "None"), ir
    )
    if skipped != ir:
        found[Start.SKIPPING_PIPELINE] = resumed("executable-configurations", skipped)
    if re.search(r"\b(?:llvm\.func|vm\.func|spirv\.module)\b", ir):
        found[Start.AFTER_CODEGEN] = resumed("executable-targets", ir)
    return found


def lacks_workgroup_count(ir: str) -> bool:
    return _COUNT_UNKNOWN in ir and not re.search(
        r"dispatch\.tensor\.(?:load|store)|scf\.forall", ir
    )


def why_unfinishable(before: str, after: str) -> str | None:
    """iree-compile starts from the top, and does not complete what a phase left half done."""
    for pattern, what in _HALF_DONE.items():
        if re.search(pattern, after, re.M) and not re.search(pattern, before, re.M):
            return what
    return None


@functools.lru_cache(maxsize=2)
def _final_exports(trace: Trace) -> dict[str, str]:
    exports: dict[str, str] = {}
    for snapshot in trace:
        for found in _EXPORT.finditer(snapshot.scope_text):
            if _COUNT_UNKNOWN not in found[0]:
                exports.setdefault(found[2], found[0])
    return exports


def without_targets(ir: str) -> str:
    """Target attributes differ between releases, and the finisher assigns its own."""
    return _MODULE_TARGETS.sub(r"\1 {", _TARGETS.sub("", ir))

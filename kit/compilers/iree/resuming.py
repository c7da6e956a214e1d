"""Hand IR from the middle of the pipeline to iree-compile."""

import functools
import re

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
        "the passes leave a dispatch without its count of workgroups, which "
        "iree-dispatch-creation-materialize-default-workgroup-count-region adds"
    ),
    r"\bstream\.(?:tensor|async|cmd)\.": "the passes stop inside the stream phase",
}


def resumptions(ir: str, trace: Trace | None, retarget: bool) -> dict[str, Resumption]:
    """The ways to resume, by a description of each, the most faithful first."""
    trailer = trace.trailer if trace else ""

    def resumed(phase: str, text: str = ir) -> Resumption:
        return Resumption("mlir", text + trailer, (f"--compile-from={phase}",))

    if not _TARGET_IS_FIXED.search(ir):
        return {"from the start": Resumption("mlir", without_targets(ir) + trailer)}
    if retarget:
        return {}
    if re.search(r"^  vm\.module ", ir, re.M):
        return {"from the VM": resumed("hal"), "as a finished VM module": resumed("vm")}
    if "stream.cmd." not in ir and not re.search(r"^  hal\.executable ", ir, re.M):
        if "stream." in ir.partition("\n")[2]:
            return {"from the stream phase": resumed("flow")}
        return {"from the VM": resumed("hal")}
    if not re.search(r"^  hal\.executable ", ir, re.M):
        return {"from the HAL phase": resumed("stream")}
    if "stream.cmd." not in ir:
        return {
            "after code generation": resumed("executable-targets"),
            "from the VM": resumed("hal"),
        }
    # The pass that distributes a kernel also edits its export op, which its dump does not show.
    if trace and lacks_workgroup_count(ir):
        exports = _final_exports(trace)
        ir = _EXPORT.sub(lambda found: exports.get(found[2], found[0]), ir)
    ways = {"from code generation": resumed("executable-sources", ir)}
    # Run again on IR that is already tiled, a kernel's pipeline often fails; it can be skipped.
    skipped = _PIPELINE.sub(
        lambda m: m[1] + ("#iree_codegen.no_pipeline" if "#" in m[2] else "None"), ir
    )
    if skipped != ir:
        ways["without the kernel's pipeline"] = resumed("executable-configurations", skipped)
    if re.search(r"\b(?:llvm\.func|vm\.func|spirv\.module)\b", ir):
        ways["after code generation"] = resumed("executable-targets", ir)
    return ways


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

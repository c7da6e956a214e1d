"""Take a user's IR from the middle of the pipeline: a dump, a snapshot, or `--compile-to`."""

import re
from collections.abc import Sequence

from kit.compilers.capabilities import Resumption
from kit.compilers.iree import resuming
from kit.compilers.iree.flags import backend_called, flag_name
from kit.compilers.iree.resuming import Start
from kit.core.errors import Unsupported
from kit.core.options import COMPILERS_OWN_TARGET
from kit.execution.job import Job

_DEVICE = "#hal.device.target<"
_LOWERED = re.compile(r"!stream\.resource<|!hal\.command_buffer|^ *vm\.module ", re.M)
_INFERRING_SHAPES = re.compile(r"torch\.(?:shape|dtype)\.calculate|@__torch_mlir_\w+_fn")
_HAS_KERNELS = re.compile(r"^ *hal\.executable ", re.M)
_KERNEL_IS_TILED = re.compile(
    r"\bscf\.forall\b|workgroup\.id|\b(?:memref|vector)<|\b(?:vm|llvm)\.func"
)
_DEVICES_ARE_SET_UP = "hal.devices.count"
_FAILED_IN_CODE_GENERATION = "failed to run translation of source executable"


def is_unfinished(ir: str, flags: Sequence[str]) -> bool:
    """Whether it is such IR, and the flags leave it to the kit where to take it up."""
    if {"compile-from", "compile-mode"} & set(map(flag_name, flags)):
        return False
    is_wrapped = "iree.abi.stub" in ir
    return bool(is_wrapped or _LOWERED.search(ir) or _INFERRING_SHAPES.search(ir))


def backend_of_devices(ir: str) -> str | None:
    """The backend that the IR's devices compile for, if there is just one."""
    if _DEVICE not in ir and "vm.module" not in ir:
        return None
    names = set(re.findall(r'#hal\.executable\.target<"([\w-]+)"', ir))
    return backend_called(names.pop()) if len(names) == 1 else None


def resumptions(ir: str, job: Job) -> dict[str, Resumption]:
    """Return the IR and flags for each start, the most faithful first."""
    own, wanted = backend_of_devices(ir), job.options.backend
    if own not in (None, wanted):
        if _LOWERED.search(ir):
            raise Unsupported(f"this IR is already lowered for {own}, and cannot go to {wanted}")
        job.note(f"the IR's own device, for {own}, was replaced by one for {wanted}")
        return {Start.TOP: Resumption("mlir", resuming.without_targets(ir))}
    if own and job.options.target not in (None, COMPILERS_OWN_TARGET):
        job.note(f"target {job.options.target} was dropped: the IR names its own")
    if not _LOWERED.search(ir):
        return {Start.TOP: Resumption("mlir", ir)}
    found = resuming.resumptions(ir, None, retarget=False)
    if _DEVICES_ARE_SET_UP in ir and Start.VM in found:
        found = {Start.VM: found[Start.VM], **found}
    # Its types are final, so the values that it is run on must not be demoted either.
    kept = "--iree-input-demote-f64-to-f32=false"
    return {
        start: Resumption("mlir", each.ir, (*each.flags, kept)) for start, each in found.items()
    }


def why_failure_is_unreliable(ir: str, log: str) -> str | None:
    """Return why a failure on this IR may come only of resuming it.

    iree-compile promises to take up IR only between two phases.
    """
    if _INFERRING_SHAPES.search(ir):
        return "it is inside the torch front end's inference of shapes"
    if _DEVICES_ARE_SET_UP in ir and "hal.executable.variant" in ir:
        return "it is inside the HAL phase"
    if _HAS_KERNELS.search(ir):
        return "it is inside code generation" if _KERNEL_IS_TILED.search(ir) else None
    if _FAILED_IN_CODE_GENERATION in log:
        return None
    return resuming.why_unfinishable("", ir)


def why_result_is_unreliable(ir: str, start: str) -> str | None:
    """Return why a run may go wrong: resumed, the HAL phase queries devices too early."""
    if _DEVICES_ARE_SET_UP in ir and start != Start.VM:
        return "may come of taking up IR inside the HAL phase; use an earlier or a later dump"
    return None

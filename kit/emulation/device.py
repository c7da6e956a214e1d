"""Set up an emulated device for a runtime in a child process, and read what it reports."""

import os
import platform
import re
import signal
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from kit.emulation.build import HIP_LIBRARY, compile_kernels, driver_folder
from kit.emulation.errors import NotEmulatedError
from kit.emulation.translate import translate
from kit.execution.process import Finished


@dataclass(frozen=True)
class EmulatedDevice:
    environment: Mapping[str, str]  # a process started with this finds the device
    hip_library: Path


def prepare(modules: Sequence[str], architecture: str, folder: Path, cache: Path) -> EmulatedDevice:
    """A device that knows the kernels in `modules`, LLVM IR optimised for `architecture`.

    The translated kernels are written to `folder`; the emulator itself is kept in `cache`.
    """
    if (sys.platform, platform.machine()) != ("linux", "x86_64"):
        raise NotEmulatedError("it runs only on x86-64 Linux")
    translated = [translate(module, _wave_size(architecture)) for module in modules]
    kernels = folder / "kernels.so"
    try:
        drivers = driver_folder(cache)
        compile_kernels(translated, drivers, kernels)
    except OSError as error:
        raise NotEmulatedError(f"it could not be built ({error})") from error
    search_path = filter(None, [str(drivers), os.environ.get("LD_LIBRARY_PATH")])
    environment = {"LD_LIBRARY_PATH": ":".join(search_path), "KIT_EMULATED_KERNELS": str(kernels)}
    return EmulatedDevice(environment, drivers / HIP_LIBRARY)


def fault_in(finished: Finished) -> str | None:
    """Why a run on an emulated device is no evidence about its program, if it is not."""
    if reported := re.search(r"^GPU emulator: (.*)", finished.stderr, re.MULTILINE):
        return f"it does not model {reported[1]}"
    # The host traps where a GPU would not (on division by zero, say), and the emulator shares
    # the runtime's process, so no signal can be laid at the compiler's door.
    if finished.status < 0:
        return f"the emulated run ended with {signal.Signals(-finished.status).name}"
    return None


def _wave_size(architecture: str) -> int:
    if architecture.startswith("gfx9"):
        return 64
    if architecture.startswith("sm_"):
        return 32
    raise NotEmulatedError(f"{architecture} is not modelled, only gfx9 and sm_ targets")

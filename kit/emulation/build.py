"""Build the emulator's native library, and each program's kernels, with the host's tools."""

import hashlib
import os
import platform
import re
import shlex
import shutil
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from kit.emulation.errors import NotEmulatedError
from kit.execution.process import run_process

HIP_LIBRARY, CUDA_LIBRARY = "libamdhip64.so", "libcuda.so"
BUILD_SECONDS = 300

_NATIVE = Path(__file__).with_name("native")
_LIBRARY = "libkit-emulator.so"
_FLAGS = (
    "-O2",
    "-fPIC",
    "-D_GNU_SOURCE",
    "-U_FORTIFY_SOURCE",  # its longjmp refuses to jump between stacks
    "-fno-strict-aliasing",
    "-pthread",
    "-Wl,-Bsymbolic",
    f"-Wl,-soname,{_LIBRARY}",
)


def driver_folder(cache: Path) -> Path:
    """A folder that holds the emulator under both drivers' names. It is built once."""
    digest = hashlib.sha256(repr((_FLAGS, platform.machine(), platform.libc_ver())).encode())
    for source in sorted(_NATIVE.glob("*.[ch]")):
        digest.update(source.read_bytes())
    folder = cache / digest.hexdigest()[:16]
    if all((folder / name).exists() for name in (HIP_LIBRARY, CUDA_LIBRARY)):
        return folder
    folder.mkdir(parents=True, exist_ok=True)
    # Files move into place whole, so that processes may race to build them.
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        _link([*_FLAGS, *sorted(_NATIVE.glob("*.c")), "-ldl"], Path(scratch, _LIBRARY))
        for name in (HIP_LIBRARY, CUDA_LIBRARY):
            Path(scratch, name).symlink_to(_LIBRARY)
        for name in (_LIBRARY, HIP_LIBRARY, CUDA_LIBRARY):
            Path(scratch, name).replace(folder / name)
    return folder


def compile_kernels(modules: Sequence[str], drivers: Path, library: Path) -> None:
    sources = [library.with_name(f"host-{index}.ll") for index in range(len(modules))]
    for source, module in zip(sources, modules, strict=True):
        source.write_text(module)
    codegen = Path(__file__).with_name("codegen.py")
    _run("the host's LLVM could not compile a kernel", [sys.executable, "-P", codegen, *sources])
    _link([*(source.with_suffix(".o") for source in sources), drivers / _LIBRARY], library)


def _link(inputs: Sequence[str | Path], library: Path) -> None:
    command = [*_c_compiler(), "-shared", *inputs, "-lm", "-Wl,--no-undefined", "-o", library]
    _run("the C compiler failed", command)


def _c_compiler() -> list[str]:
    chosen = shlex.split(os.environ.get("CC", ""))
    for command in [chosen] if chosen else [["cc"], ["gcc"], ["clang"]]:
        if shutil.which(command[0]):
            return command
    missing = f"CC names {chosen[0]}, which is missing" if chosen else "none was found"
    raise NotEmulatedError(f"it needs a C compiler, and {missing}; install gcc or set CC")


def _run(failure: str, command: Sequence[str | Path]) -> None:
    finished = run_process(command, seconds=BUILD_SECONDS)
    if finished.exceeded:
        raise NotEmulatedError(f"{failure} within {BUILD_SECONDS} s")
    if not finished.ok:
        cause = re.search(r"(undefined reference|error:|ERROR:).*", finished.stderr)
        said = cause[0] if cause else " ".join(finished.stderr.split())[-200:]
        raise NotEmulatedError(f"{failure} ({said or f'status {finished.status}'})")

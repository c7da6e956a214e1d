"""Find the Python that can import one TVM build."""

import importlib.util
import sys
from dataclasses import dataclass
from pathlib import Path

from kit.compilers.tvm.releases import RELEASES, requirements
from kit.core.errors import KitError, Untested
from kit.core.toolchain import Toolchain
from kit.execution.install import ensure_installed, site_packages


@dataclass(frozen=True)
class Build:
    toolchain: Toolchain
    python: Path
    environment: tuple[tuple[str, str], ...]
    stamp: str  # changes when the build does


def locate(toolchain: Toolchain) -> Build:
    if toolchain.version:
        root = ensure_installed(toolchain, requirements(toolchain))
        packages = sorted(path.name for path in site_packages(root).glob("*.dist-info"))
        return Build(toolchain, root / "bin" / "python", (("PYTHONPATH", ""),), repr(packages))
    if toolchain.folder:
        return _own_build(toolchain, toolchain.folder)
    spec = importlib.util.find_spec("tvm")
    if not spec or not spec.origin:
        raise Untested(f"TVM is not installed beside the kit; name a release: tvm@{RELEASES[-1]}")
    return Build(toolchain, Path(sys.executable), (), _stamp(Path(spec.origin).parent))


def _own_build(toolchain: Toolchain, root: Path) -> Build:
    """A virtual environment, or a source tree with its libraries in build/."""
    if packages := sorted(root.glob("lib/python*/site-packages/tvm")):
        return Build(toolchain, root / "bin" / "python", (("PYTHONPATH", ""),), _stamp(packages[0]))
    if (root / "python" / "tvm").is_dir():
        environment = ("PYTHONPATH", str(root / "python")), ("TVM_LIBRARY_PATH", f"{root}/build")
        stamp = _stamp(root / "python" / "tvm", root / "build")
        return Build(toolchain, Path(sys.executable), environment, stamp)
    raise KitError(
        f"There is no TVM in {root}. Give a virtual environment that has it, or a source tree."
    )


def _stamp(*folders: Path) -> str:
    files = (p for f in folders for p in f.rglob("*") if p.suffix in (".py", ".so", ".dylib"))
    times = [path.stat().st_mtime_ns for path in files if path.exists()]
    return f"{len(times)} {sum(times)}"

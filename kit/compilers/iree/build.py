"""Find the tools of one IREE build.

The native programs are used, not their console scripts, which start slower, turn a signal into an
ordinary exit status, and leave the compiler running when they are killed.
"""

import functools
import importlib.util
import os
import re
import sys
from dataclasses import dataclass, field
from pathlib import Path

from kit.compilers.iree.releases import requirements
from kit.core.errors import KitError, Untested
from kit.core.toolchain import Toolchain
from kit.execution.install import ensure_installed, site_packages
from kit.execution.process import run_process

_WHEEL_FOLDERS = ("compiler/_mlir_libs", "_runtime_libs")
_TOOLS = ("iree-compile", "iree-opt", "iree-run-module", "iree-lld")
QUERY_SECONDS = 60


@dataclass(frozen=True)
class Build:
    toolchain: Toolchain
    folders: tuple[Path, ...]
    python: Path = Path(sys.executable)
    python_environment: dict[str, str] = field(default_factory=dict)
    borrows_importer: bool = False

    def find(self, name: str) -> Path | None:
        return next((f / name for f in self.folders if os.path.isfile(f / name)), None)

    def tool(self, name: str) -> Path:
        if path := self.find(name):
            return path
        remedy = "build it" if self.toolchain.folder else "remove and install the toolchain again"
        raise Untested(f"{self.toolchain} has no {name}; {remedy}")

    @functools.cached_property
    def stamp(self) -> str:
        """Changes when any of the tools, or the library that they share, is rebuilt."""
        files = [path.resolve() for name in _TOOLS if (path := self.find(name))]
        for folder in {path.parent for path in files}:
            files += [*folder.glob("libIREECompiler*"), *folder.glob("../lib*/libIREECompiler*")]
            files += folder.glob("../compiler/bindings/python/iree/compiler/extras/onnx_*.py")
        stats = ((str(path), path.stat()) for path in files if path.exists())
        return repr(sorted((path, stat.st_size, stat.st_mtime_ns) for path, stat in stats))

    @property
    def known_flags(self) -> frozenset[str]:
        listing = _query(self.tool("iree-compile"), "--help-hidden", self.stamp)
        if not (names := frozenset(re.findall(r"^  --?([\w.-]+)", listing, re.M))):
            raise Untested(f"iree-compile of {self.toolchain} does not start: {listing[-300:]}")
        return names

    def require_starts(self) -> None:
        """Raises `Untested` if the compiler cannot even list its flags."""
        _ = self.known_flags

    def knows(self, flag: str) -> bool:
        return flag in self.known_flags

    def has_device(self, driver: str) -> bool:
        if driver.startswith("local"):
            return True
        runner = self.find("iree-run-module")
        return bool(runner and f"{driver}://" in _query(runner, "--list_devices", self.stamp))


def locate(toolchain: Toolchain) -> Build:
    if toolchain.version:
        environment = ensure_installed(toolchain, requirements(toolchain))
        package = site_packages(environment) / "iree"
        folders = tuple(package / folder for folder in _WHEEL_FOLDERS)
        return Build(toolchain, folders, environment / "bin" / "python", {"PYTHONPATH": ""})
    if toolchain.folder:
        return _own_build(toolchain, toolchain.folder)
    spec = importlib.util.find_spec("iree")
    packages = spec.submodule_search_locations or () if spec else ()
    return Build(toolchain, tuple(Path(p, folder) for p in packages for folder in _WHEEL_FOLDERS))


def _own_build(toolchain: Toolchain, root: Path) -> Build:
    """A CMake build or install tree, a folder of tools, or a virtual environment."""
    if wheels := [
        p for p in root.glob("lib/python*/site-packages/iree") if (p / "compiler").is_dir()
    ]:
        folders = tuple(wheels[0] / folder for folder in _WHEEL_FOLDERS)
        return Build(toolchain, folders, root / "bin" / "python", {"PYTHONPATH": ""})
    bindings = root / "compiler" / "bindings" / "python"
    build = Build(
        toolchain,
        (root / "tools", root / "bin", root),
        python_environment={"PYTHONPATH": str(bindings)} if bindings.is_dir() else {},
        borrows_importer=not bindings.is_dir(),
    )
    if not build.find("iree-compile"):
        raise KitError(
            f"There is no iree-compile in {root}, or its tools/ or bin/. Check the path."
        )
    return build


@functools.cache
def _query(tool: Path, flag: str, stamp: str) -> str:
    try:
        finished = run_process([tool, flag], seconds=QUERY_SECONDS)
    except OSError as error:
        raise Untested(f"{tool.name} could not be started: {error.strerror}") from error
    return finished.stdout or finished.stderr

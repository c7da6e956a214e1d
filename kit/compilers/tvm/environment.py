"""Find the Python that can import one TVM build."""

import os
import shlex
import sys
from dataclasses import replace
from pathlib import Path

from kit.compilers.tvm.releases import RELEASES, requirements
from kit.core.errors import KitError, Untested
from kit.core.toolchain import Toolchain
from kit.execution.environments import (
    Environment,
    environment_for,
    package_folders,
    unreleased_environment,
)
from kit.execution.fingerprints import code_in, fingerprint

_LIBRARY_PATH = "TVM_LIBRARY_PATH"


def locate(toolchain: Toolchain) -> Environment:
    if toolchain.packaged_version:
        return environment_for(toolchain, requirements(toolchain), "tvm")
    environment = _source_tree(toolchain) or unreleased_environment(toolchain)
    if not environment or not (packages := package_folders(environment, "tvm")):
        if not toolchain.folder:
            raise Untested(
                f"TVM is not installed beside the kit; name a release: tvm@{RELEASES[-1]}"
            )
        raise KitError(
            f"There is no TVM in {toolchain.folder}. "
            "Give a virtual environment that has it, or a source tree."
        )
    # An editable install, or a source tree, keeps its libraries beside the package and not in it.
    trees = [package.resolve().parents[1] for package in packages]
    named = dict(environment.variables).get(_LIBRARY_PATH) or os.environ.get(_LIBRARY_PATH, "")
    folders = [*map(Path, filter(None, named.split(os.pathsep))), *_library_folders(trees)]
    libraries = [path for folder in folders for path in folder.glob("*.so*")]
    code = code_in(*packages, *package_folders(environment, "tvm_ffi"))
    return replace(environment, identity=fingerprint([*libraries, *code]))


def _source_tree(toolchain: Toolchain) -> Environment | None:
    root = toolchain.folder
    if not root or not (root / "python" / "tvm" / "__init__.py").is_file():
        return None
    libraries = os.pathsep.join(map(str, _library_folders([root])))
    path = os.pathsep.join(filter(None, [str(root / "python"), os.environ.get("PYTHONPATH")]))
    variables = (("PYTHONPATH", path), (_LIBRARY_PATH, libraries))
    own_pythons = (root / name / "bin" / "python" for name in (".venv", "venv"))
    python = next((each for each in own_pythons if each.exists()), Path(sys.executable))
    environment = Environment(str(toolchain), python, variables)
    needs_ffi = b"tvm_ffi" in (root / "python" / "tvm" / "__init__.py").read_bytes()
    if needs_ffi and not package_folders(environment, "tvm_ffi"):
        install = [str(python), "-m", "pip", "install", str(root / "3rdparty" / "tvm-ffi")]
        raise Untested(
            f"{root} needs the package tvm_ffi, which {python} lacks. Install the tree's own "
            f"with `{shlex.join(install)}`, or make a .venv in the tree that has it"
        )
    return environment


def _library_folders(trees: list[Path]) -> list[Path]:
    return [tree / name for tree in trees for name in ("build/lib", "build", "lib")]

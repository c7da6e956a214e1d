"""Import a worker's script once, and leave a server behind that answers requests for it.

Usage: start.py SCRIPT ADDRESS OWNER_PID. SCRIPT is a Python file, or a package's folder.
"""

import gc
import importlib
import importlib.util
import os
import sys
from pathlib import Path
from types import ModuleType

IDLE_SECONDS = 300


def load(name: str, path: Path) -> ModuleType:
    """Import by path, so that nothing beside the script shadows the build's own packages."""
    file = path / "__init__.py" if path.is_dir() else path
    spec = importlib.util.spec_from_file_location(name, file)
    assert spec and spec.loader
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def serve_script(script: str, address: str, owner: int) -> None:
    gc.disable()  # imports make no garbage
    serving = importlib.import_module("kit_server.serving")
    operations = vars(load("kit_worker", Path(script)))
    gc.freeze()  # or a collection in each fork would copy all of the server's pages
    gc.enable()
    serving.serve(Path(address), operations, owner, IDLE_SECONDS)


def main(script: str, address: str, owner: str) -> None:
    load("kit_server", Path(__file__).parent)
    serve_script(script, address, int(owner))
    os._exit(0)  # some native bindings crash when the interpreter is torn down


if __name__ == "__main__":
    main(*sys.argv[1:])

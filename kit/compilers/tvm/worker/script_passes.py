"""Watch the passes that a script applies itself, under whatever pass context it has opened."""

import contextlib
import itertools
import os
import traceback
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import tvm

# From the number of the call and its module, to the module to use and the instruments to add.
Watcher = Callable[[int, Any], tuple[Any, Sequence[Any]]]
_TVM_FOLDER = os.path.dirname(tvm.__file__) + os.sep


@contextlib.contextmanager
def watched(watcher: Watcher) -> Iterator[None]:
    apply, numbers = tvm.ir.transform.Pass.__call__, itertools.count()

    def apply_watched(transform: Any, mod: Any) -> Any:
        if _is_called_by_tvm() or not isinstance(mod, tvm.IRModule):
            return apply(transform, mod)
        module, instruments = watcher(next(numbers), mod)
        context = tvm.transform.PassContext.current()
        own = list(context.instruments)
        context.override_instruments([*own, *instruments])
        try:
            return apply(transform, module)
        finally:
            context.override_instruments(own)

    tvm.ir.transform.Pass.__call__ = apply_watched
    try:
        yield
    finally:
        tvm.ir.transform.Pass.__call__ = apply


def _is_called_by_tvm() -> bool:
    """Whether a front end, a build or another pass made this call, and not the script."""
    files = (frame.f_code.co_filename for frame, _ in traceback.walk_stack(None))
    return any(file.startswith(_TVM_FOLDER) for file in files)

"""Find compilers, formats and views through entry points, the kit's own among them."""

import sys
import threading
from collections import defaultdict
from functools import cache
from importlib.metadata import EntryPoint, distributions
from typing import Any

from kit.core.errors import KitError

_loaded: dict[str, dict[str, Any]] = {}
_loading = threading.RLock()


def load_all(group: str, kind: type) -> dict[str, Any]:
    """The group's plug-ins by name. One that is broken costs a line on stderr, and is left out."""
    with _loading:
        if group not in _loaded:
            _loaded[group] = _load_working(group, kind)
        return _loaded[group]


def load_one(group: str, name: str) -> Any:
    """One plug-in, without importing the rest of its group."""
    if name not in names_in(group):
        raise KitError(f"The kit's {group} entry point {name!r} is missing. Install the kit again.")
    return _entry_points()[group][name].load()


def names_in(group: str) -> list[str]:
    return sorted(_entry_points()[group])


def _load_working(group: str, kind: type) -> dict[str, Any]:
    if not names_in(group):
        raise KitError(f"The kit's {group} entry points are missing. Install the kit again.")
    working = {}
    for name in names_in(group):
        try:
            plugin = load_one(group, name)
            if isinstance(plugin, type):
                plugin = plugin()
            if not isinstance(plugin, kind):
                raise TypeError(f"it is not a {kind.__name__}")
            if getattr(plugin, "name", None) != name:
                raise ValueError("its `name` must be that of its entry point")
        except (Exception, SystemExit) as error:  # a stranger's code can raise anything
            cause = " ".join(f"{type(error).__name__}: {error}".split())
            print(f"warning: the plug-in {name!r} was not loaded ({cause})", file=sys.stderr)
        else:
            working[name] = plugin
    return working


@cache
def _entry_points() -> dict[str, dict[str, EntryPoint]]:
    groups: dict[str, dict[str, EntryPoint]] = defaultdict(dict)
    for distribution in distributions():
        for entry in distribution.entry_points:
            groups[entry.group].setdefault(entry.name, entry)
    return groups

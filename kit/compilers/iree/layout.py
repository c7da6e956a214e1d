"""Find the ops at the top of a printed module, and the passes that ran on one executable."""

import functools
import re
from collections.abc import Sequence
from itertools import groupby

from kit.compilers.capabilities import KernelPasses
from kit.ir.trace import Snapshot, Trace

_EXECUTABLE = re.compile(r"  hal\.executable \w+ @(\S+)")
_STARTS_AN_OP = re.compile(r'  [a-z"%]')
_OP_NAME = re.compile(r" *([a-z_][\w.]*)")


def top_level_op(lines: Sequence[str], inside: int) -> slice:
    """The lines of the module's own child that holds line `inside`."""
    start = next((n for n in range(inside, -1, -1) if _STARTS_AN_OP.match(lines[n])), 0)
    after = (n for n in range(start + 1, len(lines)) if _STARTS_AN_OP.match(lines[n]))
    return slice(start, next(after, len(lines) - 1))


def enclosing_ops(lines: Sequence[str], first_line: int, indent: int) -> list[str]:
    """The names of the op that starts at that line and of those around it, the module first."""
    names = []
    for depth in range(0, indent + 1, 2):
        opening = (line for line in reversed(lines[: first_line + 1]) if _indent(line) == depth)
        name = next(found[1] for line in opening if (found := _OP_NAME.match(line)))
        names.append("builtin.module" if name == "module" else name)
    return names


def with_op_from(lines: list[str], span: tuple[int, int], other: list[str]) -> list[str] | None:
    """Return `lines` with the op at `span` as the module `other` has it; None if that lacks it."""
    start, end = span
    head = re.match(r"[^({]*?(?:[({]| attributes|$)", lines[start])
    assert head
    stem = head[0].removesuffix("{").removesuffix(" attributes").rstrip()
    named = re.compile(re.escape(stem) + (r"" if stem.endswith("(") else r"(?: |$)"))
    found = [n for n, line in enumerate(other) if named.match(line)]
    if len(found) > 1:  # variants and inner modules have the same names in every executable
        twins = [n for n, line in enumerate(lines) if named.match(line)]
        found = [found[twins.index(start)]] if len(twins) == len(found) else []
    if not found:
        return None
    closing = " " * _indent(lines[start]) + "}"
    last = next((n for n in range(found[0], len(other)) if other[n].startswith(closing)), None)
    return None if last is None else [*lines[:start], *other[found[0] : last + 1], *lines[end:]]


@functools.lru_cache(maxsize=4)
def kernels(trace: Trace) -> list[KernelPasses]:
    """Return the passes that worked on each kernel alone.

    With one thread, each executable goes through all of code generation before the next.
    """
    owners: list[str | None] = []
    lines: list[str] = []
    for edit in trace.edits:
        found = edit.span and _EXECUTABLE.match(lines[top_level_op(lines, edit.span[0]).start])
        owners.append(found[1] if found else None)
        edit.apply(lines)
    result = []
    for name, run in groupby(range(len(owners)), owners.__getitem__):
        if name:
            positions = list(run)
            result.append(KernelPasses(name, range(positions[0], positions[-1] + 1)))
    return result


def with_one_kernel_compiled(snapshot: Snapshot) -> str:
    """The module with every other executable as it was before code generation.

    iree-compile can take up a module at one stage only, and not one with kernels at several.
    """
    trace, span = snapshot.trace, snapshot.edit.span
    starts = {kernel.positions.stop: kernel.positions.start for kernel in kernels(trace)}
    own = next((k.positions for k in kernels(trace) if snapshot.index in k.positions), None)
    if not span or not own or own.start not in starts:
        return snapshot.text
    first = own.start
    while first in starts:
        first = starts[first]
    untouched, lines = trace.lines_at(first - 1), trace.lines_at(snapshot.index)
    executable = lines[top_level_op(lines, span[0])]
    if executable[0] in untouched:
        untouched[top_level_op(untouched, untouched.index(executable[0]))] = executable
        return "\n".join(untouched)
    return snapshot.text


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip(" "))

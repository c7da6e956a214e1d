"""Make a program that finishes a snapshot.

A snapshot is seldom all that is needed. The script may have passes left to apply, and below Relax
the functions that call the kernels have been set aside. A comment after the snapshot's text holds
these, and the passes to skip.
"""

import json
import re
from dataclasses import dataclass, replace

from kit.compilers.capabilities import Resumption
from kit.compilers.tvm.tracing import History, Position
from kit.core.program import Program
from kit.ir.trace import Snapshot, Trace

_PLAN = "\n# resumed with: "
_REPLAYED = re.compile(r"\n# in place of snapshot (\d+)$")
_RELAX = "@R.function"


@dataclass(frozen=True)
class Plan:
    call: int | None  # as in `Position`
    done: list[str]
    snapshot: str | None  # None if the program is the snapshot itself


def resumptions(ir: str, trace: Trace, retarget: bool) -> dict[str, Resumption]:
    if retarget and '"target": T.target(' in ir:
        return {}
    if (index := _index_of(ir, trace)) is None:
        return {"from the start": Resumption("relax", _packed(ir, Position(None, [])))}
    position = History.of(trace).positions[index]
    texts = {"from the next pass": _resumed(ir, trace, index, position)}
    if position.call is None and position.done:
        # Functions that are set aside have been through their whole pipeline.
        last_in_relax = _set_aside(ir, trace, index)
        done = [] if last_in_relax is None else History.of(trace).positions[last_in_relax + 1].done
        texts["from the start"] = _resumed(ir, trace, index, Position(None, done))
    return {start: Resumption("relax", text) for start, text in texts.items()}


def just_before(snapshot: Snapshot) -> Program | None:
    """A program whose next pass is the snapshot's, with the IR that the pass was given."""
    trace, index = snapshot.trace, snapshot.index
    position = History.of(trace).positions[index]
    if not position.is_one_pass:
        return None
    before = replace(position, done=position.done[:-1])
    return Program("relax", _resumed(trace[index - 1].text, trace, index, before).encode())


def in_place_of(snapshot: Snapshot, ir: str) -> str:
    """Mark IR that is not in the trace, so that `resumptions` knows where it stands."""
    return f"{ir}\n# in place of snapshot {snapshot.index}"


def unpacked(program: Program) -> tuple[str, Plan | None]:
    """The text to execute, and if the program is a resumption, how it goes on."""
    text = program.source.decode(errors="replace")
    ir, marker, rest = text.rpartition(_PLAN)
    if not marker:
        return text, None
    stored = json.loads(rest.partition("\n")[0])
    around = stored["around"]
    return around or ir, Plan(stored["call"], stored["done"], ir if around else None)


def _resumed(ir: str, trace: Trace, index: int, position: Position) -> str:
    if position.call is not None:
        return _packed(ir, position, History.of(trace).script)
    last_in_relax = _set_aside(ir, trace, index)
    return _packed(ir, position, "" if last_in_relax is None else trace[last_in_relax].text)


def _packed(ir: str, position: Position, around: str = "") -> str:
    return ir + _PLAN + json.dumps({"call": position.call, "done": position.done, "around": around})


def _set_aside(ir: str, trace: Trace, index: int) -> int | None:
    """The last snapshot that has the Relax functions, if `ir` lacks them."""
    if _RELAX in ir:
        return None
    return next((i for i in reversed(range(index)) if _RELAX in trace[i].text), None)


def _index_of(ir: str, trace: Trace) -> int | None:
    if replayed := _REPLAYED.search(ir):
        return int(replayed[1])
    return next((snapshot.index for snapshot in trace if snapshot.text == ir), None)

"""Rewrite a kernel's body so that everything another lane could notice goes through a model.

Each such operation carries its position in the kernel, by which the scheduler keeps lanes in step.
"""

import itertools
import re

from kit.emulation.calls import ModelCalls
from kit.emulation.control_flow import Place, wave_order
from kit.emulation.errors import NotEmulatedError
from kit.emulation.intrinsics import is_hint, model_of_assembly, model_of_call
from kit.emulation.syntax import NAME, Operand, operands, split_outside_brackets, without_attributes

_INSTRUCTION = re.compile(rf"\s*(?P<target>%{NAME} = )?(?:tail )?(?P<opcode>\S+) ?(?P<rest>.*)")
_CALL = re.compile(
    r"(?:(?:fast|nnan|ninf|nsz|arcp|contract|afn|reassoc|fastcc) )*(?P<result>.+?) "
    rf'(?:@(?P<callee>{NAME})|asm [a-z ]*"(?P<assembly>[^"]*)", "[^"]*")\((?P<arguments>.*)\)'
    r"(?: \[.*\])?"
)
_ENTRY = ""  # the first block usually has no label


def in_lockstep(body: list[str], calls: ModelCalls) -> list[str]:
    blocks = _blocks(body)
    successors = {
        label: re.findall(rf"\blabel %({NAME})", "\n".join(lines))
        for label, lines in blocks.items()
    }
    positions, free = {}, 1
    for place in wave_order(successors):
        positions[place] = free
        free += 1 if place.is_loop_end else 1 + len(blocks[place.block])

    rewritten = []
    for label, lines in blocks.items():
        top = positions.get(Place(label), free)  # a block that is never reached has no place
        phis = list(itertools.takewhile(lambda line: " = phi " in line, lines))
        rewritten += phis if label == _ENTRY else [f"{label}:", *phis]
        if end := positions.get(Place(label, is_loop_end=True)):
            rewritten.append(f"  call void @emulator_loop(i32 {top}, i32 {end})")
        for position, line in enumerate(lines[len(phis) :], top + 1):
            rewritten += _rewrite(line, position, calls)
    return rewritten


def _blocks(body: list[str]) -> dict[str, list[str]]:
    blocks: dict[str, list[str]] = {}
    label = _ENTRY
    for line in body:
        if heading := re.match(rf"({NAME}):", line):
            label = heading[1]
        else:
            blocks.setdefault(label, []).append(line)
    return blocks


def _rewrite(line: str, position: int, calls: ModelCalls) -> list[str]:
    instruction = _INSTRUCTION.fullmatch(line)
    assert instruction, "blank lines have been removed"
    target, rest = instruction["target"] or "", instruction["rest"]

    def perform(model: str, result: str, *arguments: Operand, into: str = target) -> str:
        return f"  {into}{calls.call(model, position, result, arguments)}"

    match instruction["opcode"]:
        case "load":
            loaded, pointer = _accessed(rest)
            return [perform("load", _storable(loaded.type), pointer)]
        case "store":
            value, pointer = _accessed(rest)
            _storable(value.type)
            return [perform("store", "void", value, pointer)]
        case "atomicrmw" | "cmpxchg":
            pointer, value = _accessed(rest[rest.index("ptr ") :])
            checked = f"%checked.{position}"
            sized = Operand(value.type, "poison")
            return [
                perform("atomic_address", "ptr", pointer, sized, into=f"{checked} = "),
                line.replace(str(pointer), f"ptr {checked}", 1),
            ]
        case "fence":
            return []
        case "unreachable":
            return [perform("unreachable", "void"), line]
        case "call":
            call = _CALL.fullmatch(without_attributes(rest))
            if not call:
                raise NotEmulatedError(f"this call is not modelled: {line.strip()}")
            if call["callee"] and is_hint(call["callee"]):
                return []
            arguments = operands(call["arguments"])
            if call["callee"]:
                model = model_of_call(call["callee"], any("ptr" in a.type for a in arguments))
            else:
                model = model_of_assembly(call["assembly"])
            if model:
                return [perform(model, call["result"], *arguments)]
            return [f"  {target}call {without_attributes(rest)}"]
    return [line]


def _accessed(text: str) -> list[Operand]:
    """The first two operands of a memory access. Its ordering is moot when lanes take turns."""
    first, second = split_outside_brackets(re.sub(r"^(atomic |volatile )*", "", text), ",")[:2]
    second = re.sub(r"( (unordered|monotonic|acquire|release|acq_rel|seq_cst))+$", "", second)
    return operands(f"{first}, {second}")


def _storable(kind: str) -> str:
    # GPU pointers are not all 64 bits wide, and the host packs bit vectors in its own way.
    if "ptr" in kind or (kind.endswith(" x i1>") and kind != "<1 x i1>"):
        raise NotEmulatedError(f"a {kind} kept in memory is not modelled")
    return kind

"""Calls from a kernel to the C models.

Models take operands of any type as bytes in memory (`Operand` in native/emulator.h), so each
model and signature gets a small adapter that spills its arguments and reloads the result.
"""

import re
from collections.abc import Sequence

from kit.emulation.syntax import Operand, stored_bytes


class ModelCalls:
    """Writes the calls for one module, and remembers the adapters that they need."""

    def __init__(self) -> None:
        self._adapters: dict[tuple[str, str, tuple[str, ...]], str] = {}

    def call(self, model: str, position: int, result: str, arguments: Sequence[Operand]) -> str:
        signature = (model, result, tuple(argument.type for argument in arguments))
        adapter = self._adapters.setdefault(signature, f"@adapter.{len(self._adapters)}")
        return f"call {result} {adapter}({', '.join([f'i32 {position}', *map(str, arguments)])})"

    def definitions(self) -> list[str]:
        lines = ["declare void @emulator_perform(i32, ptr, ptr, i32)"]
        models = sorted({model for model, _, _ in self._adapters})
        lines += [f"declare void @model_{model}(ptr)" for model in models]
        for signature, name in self._adapters.items():
            lines += _adapter(name, *signature)
        return lines


def _adapter(name: str, model: str, result: str, arguments: Sequence[str]) -> list[str]:
    parameters = "".join(f", {kind} %value{index}" for index, kind in enumerate(arguments, 1))
    lines = [
        f"define {result} {name}(i32 %position{parameters}) {{",
        f"  %operands = alloca {{ptr, i64}}, i32 {len(arguments) + 1}",
        *_slot(0, "i8" if result == "void" else result),
    ]
    for index, kind in enumerate(arguments, 1):
        lines += _spill(index, kind)
    perform = f"i32 %position, ptr @model_{model}, ptr %operands, i32 {len(arguments)}"
    lines.append(f"  call void @emulator_perform({perform})")
    if result == "void":
        return [*lines, "  ret void", "}"]
    return [*lines, f"  %result = load {result}, ptr %slot0", f"  ret {result} %result", "}"]


def _spill(index: int, kind: str) -> list[str]:
    value, lines = f"%value{index}", []
    if mask := re.fullmatch(r"<(\d+) x i1>", kind):
        # In memory a mask is packed into bits, which would hide its length.
        widened = f"<{mask[1]} x i8>"
        lines.append(f"  %mask{index} = zext {kind} {value} to {widened}")
        kind, value = widened, f"%mask{index}"
    return [*lines, *_slot(index, kind), f"  store {kind} {value}, ptr %slot{index}"]


def _slot(index: int, kind: str) -> list[str]:
    return [
        f"  %slot{index} = alloca {kind}",
        f"  %data{index} = getelementptr {{ptr, i64}}, ptr %operands, i32 {index}, i32 0",
        f"  %bytes{index} = getelementptr {{ptr, i64}}, ptr %operands, i32 {index}, i32 1",
        f"  store ptr %slot{index}, ptr %data{index}",
        f"  store i64 {stored_bytes(kind)}, ptr %bytes{index}",
    ]

"""Turn a module of optimised GPU LLVM IR into IR that the host can compile.

Nothing is optimised further: the arithmetic and the branches stay as the GPU compiler left them.
"""

import re

from kit.emulation.calls import ModelCalls
from kit.emulation.errors import NotEmulatedError
from kit.emulation.literals import respell_floats
from kit.emulation.lockstep import in_lockstep
from kit.emulation.syntax import NAME, Operand, leading_type, operands, without_attributes

_GPU_ONLY = re.compile(
    r"^\s*[;!#].*|^(?:target|attributes|source_filename) .*"  # comments, metadata, settings
    r"|\s+; preds = .*|/\*.*?\*/ |,? ![\w.]+ !\d+| #\d+\b"  # the same, attached to a line
    r'|,? addrspace\(\d+\)| syncscope\("[^"]*"\)',
    re.MULTILINE,
)
_VARIABLE = re.compile(rf"^(@{NAME}) = (.*?)\b(global|constant) (.*)$", re.MULTILINE)
_FUNCTION = re.compile(
    rf"^define [^@\n]*@(?P<name>{NAME})\((?P<parameters>.*)\)[^)\n]*\{{\n(?P<body>(?s:.*?))^\}}",
    re.MULTILINE,
)
_DYNAMIC_SHARED = "@emulator_dynamic_shared"


def translate(module: str, wave_size: int) -> str:
    """Host IR that exports a `Kernel` (native/emulator.h) named `kernel.NAME` for each kernel."""
    variables, dynamic_shared = _variables(module)
    text = _GPU_ONLY.sub("", module).replace("addrspacecast", "bitcast")
    text = re.sub(rf"@{NAME}", lambda n: _DYNAMIC_SHARED if n[0] in dynamic_shared else n[0], text)
    lines = [respell_floats(line) for line in text.splitlines() if line.strip()]

    host = [
        f"{_DYNAMIC_SHARED} = external global [0 x i8]",
        f"@variables = constant [{len(variables)} x {{ptr, ptr, i64}}] [{', '.join(variables)}]",
        "declare void @emulator_loop(i32, i32)",
        *(line for line in lines if line[0] in "%@" and not line.startswith(_DYNAMIC_SHARED)),
        *(_declaration(line) for line in lines if _is_portable_declaration(line)),
    ]
    calls = ModelCalls()
    for function in _FUNCTION.finditer("\n".join(lines)):
        name, parameters = function["name"].strip('"'), operands(function["parameters"])
        # Probing makes a frame that is too big for a lane's stack hit the guard page.
        signature = f'@"{name}"({", ".join(map(str, parameters))}) "probe-stack"="inline-asm"'
        host += [f"define void {signature} {{"]
        host += [*in_lockstep(function["body"].splitlines(), calls), "}"]
        host += _export(name, parameters, len(variables), wave_size)
    return "\n".join([*host, *calls.definitions(), ""])


def _variables(module: str) -> tuple[list[str], set[str]]:
    """A `Variable` for each global, and the names that stand for a launch's shared memory."""
    variables, dynamic_shared = [], set()
    for name, qualifiers, mutability, definition in _VARIABLE.findall(module):
        is_shared, is_external = "addrspace(3)" in qualifiers, "external" in qualifiers
        if is_shared and is_external:
            dynamic_shared.add(name)
        elif is_shared or (mutability == "constant" and not is_external):
            end = f"getelementptr ({leading_type(definition)}, ptr {name}, i32 1)"
            variables.append(f"{{ptr, ptr, i64}} {{ptr {name}, ptr {end}, i64 {int(is_shared)}}}")
        else:
            raise NotEmulatedError(f"the device variable {name} is not modelled")
    return variables, dynamic_shared


def _is_portable_declaration(line: str) -> bool:
    return line.startswith("declare ") and not re.search(r"\bptr\b|@llvm\.(amdgcn|nvvm)\.", line)


def _declaration(line: str) -> str:
    return re.sub(r" (immarg|noundef)\b", "", without_attributes(line))


def _export(name: str, parameters: list[Operand], variables: int, wave_size: int) -> list[str]:
    """An entry point that takes arguments as drivers pass them: an array of pointers."""
    lines = [f'define void @"entry.{name}"(ptr %arguments) {{']
    for index, parameter in enumerate(parameters):
        lines += [
            f"  %slot{index} = getelementptr ptr, ptr %arguments, i32 {index}",
            f"  %address{index} = load ptr, ptr %slot{index}",
            f"  %value{index} = load {parameter.type}, ptr %address{index}",
        ]
    values = ", ".join(f"{each.type} %value{index}" for index, each in enumerate(parameters))
    fields = f'ptr @"name.{name}", ptr @"entry.{name}", ptr @variables, i64 {variables}'
    return [
        *lines,
        f'  call void @"{name}"({values})',
        "  ret void",
        "}",
        f'@"name.{name}" = constant [{len(name) + 1} x i8] c"{name}\\00"',
        f'@"kernel.{name}" = constant {{ptr, ptr, ptr, i64, i64}} {{{fields}, i64 {wave_size}}}',
    ]

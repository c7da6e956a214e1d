"""The arguments that every command on a program shares."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from kit.cli.output import AsJson
from kit.core.errors import KitError

if TYPE_CHECKING:
    from kit.core.program import Program

Names = list[str] | None
Command = Callable[..., None]


@dataclass(frozen=True)
class Settings:
    named_toolchains: list[str]
    backends: list[str]
    options: dict[str, Any]
    as_json: bool

    @property
    def on(self) -> list[str]:
        from kit.compilers.registry import DEFAULT_TOOLCHAIN

        return self.named_toolchains or [DEFAULT_TOOLCHAIN]

    def single(self) -> dict[str, Any]:
        """The keyword arguments for a verb that takes one toolchain and one backend."""
        if len(self.on) > 1:
            raise KitError("This command takes one --on. Use `kit sweep` for several.")
        return {**self.on_one_backend(), "on": self.on[0]}

    def on_one_backend(self) -> dict[str, Any]:
        if len(self.backends) > 1:
            raise KitError("This command takes one --backend. Use `kit sweep` for several.")
        return {"on": self.on, "backend": self.backends[0], **self.options}


@dataclass(frozen=True)
class Request(Settings):
    program: "Program"


def _program(
    program: Annotated[Path, Argument(help="ONNX (binary or text), MLIR, or Relax (.py).")],
    function: Annotated[str | None, Option(help="The function to run.")] = None,
    opset: Annotated[int | None, Option(min=1, help="Convert an ONNX model to this opset.")] = None,
    dim: Annotated[Names, Option(help="Fix a symbolic ONNX dimension: NAME=SIZE.")] = None,
    inputs: Annotated[
        Names, Option("--input", help="A .npy, .npz or .bin file, a test_data_set, or 2xf32=1 2.")
    ] = None,
    expect: Annotated[Names, Option(help="An expected output; repeat in order.")] = None,
    reference: Annotated[str | None, Option(help="A toolchain to compare with.")] = None,
    seed: Annotated[int, Option(min=0, help="The seed of generated inputs.")] = 0,
) -> "Program":
    from kit.core.program import Program

    return Program.load(
        program,
        inputs=inputs,
        expected=expect,
        reference=reference,
        function=function,
        seed=seed,
        opset=opset,
        dims=_sizes(dim or []),
    )


def _settings(
    on: Annotated[
        Names, Option(help="iree@3.4.0, iree@local (default), iree@./build, iree@3.3..3.6 or iree.")
    ] = None,
    backend: Annotated[Names, Option(help="llvm-cpu (default), vmvx, vulkan, hip or cuda.")] = None,
    flag: Annotated[Names, Option(help="A raw compiler flag: --flag=--name=value.")] = None,
    command: Annotated[
        str | None, Option(help="A pasted iree-compile or iree-opt command, or @FILE.")
    ] = None,
    mode: Annotated[str | None, Option(help="compile (default), passes or round-trip.")] = None,
    passes: Annotated[Names, Option("--pass", help="A pass to run in mode passes.")] = None,
    finisher: Annotated[str | None, Option(help="The toolchain that finishes mode passes.")] = None,
    target: Annotated[str | None, Option(help="A CPU or GPU name, such as gfx942.")] = None,
    opt_level: Annotated[str | None, Option(help="O0 to O3.")] = None,
    data_tiling: Annotated[str | None, Option(help="default, off, early or late.")] = None,
    rtol: Annotated[float | None, Option(help="Relative tolerance.")] = None,
    atol: Annotated[float | None, Option(help="Absolute tolerance.")] = None,
    repeat: Annotated[int | None, Option(help="Runs, to catch races (default 3).")] = None,
    timeout: Annotated[float | None, Option(help="Seconds for each tool (default 120).")] = None,
    memory: Annotated[float | None, Option(help="GiB for each tool (default: half).")] = None,
    no_cache: Annotated[bool, Option("--no-cache", help="Measure afresh.")] = False,
    as_json: AsJson = False,
) -> Settings:
    from kit.compilers.registry import DEFAULT_BACKEND

    options = {
        "flags": flag,
        "command": _command_text(command),
        "mode": mode,
        "passes": passes,
        "finisher": finisher,
        "target": target,
        "opt_level": opt_level,
        "data_tiling": data_tiling,
        "rtol": rtol,
        "atol": atol,
        "repeat": repeat,
        "timeout": timeout,
        "memory": memory,
        "cache": not no_cache,
    }
    given = {name: value for name, value in options.items() if value is not None}
    return Settings(on or [], backend or [DEFAULT_BACKEND], given, as_json)


def _command_text(command: str | None) -> str | None:
    if not command or not command.startswith("@"):
        return command
    try:
        return Path(command[1:]).read_text(encoding="utf-8-sig")
    except (OSError, ValueError) as error:
        raise KitError(
            f"Cannot read the command in {command[1:]} as UTF-8 text: {error}"
        ) from error


def _sizes(assignments: list[str]) -> dict[str, int]:
    parts = [assignment.rpartition("=") for assignment in assignments]
    if not all(name and size.isdecimal() for name, _, size in parts):
        raise KitError("Write --dim as NAME=SIZE, such as --dim batch_size=1.")
    return {name: int(size) for name, _, size in parts}


def on_a_program(command: Command) -> Command:
    """Give a command the shared arguments; it receives them as a `Request`, its first parameter."""
    return _sharing(
        command,
        lambda program, settings: Request(**vars(settings), program=program),
        _program,
        _settings,
    )


def with_settings(command: Command) -> Command:
    """The same without a program. The command's own options replace shared ones of their name."""
    return _sharing(command, lambda settings: settings, _settings)


def _sharing(
    command: Command, combine: Callable[..., Any], *readers: Callable[..., Any]
) -> Command:
    own = dict(list(inspect.signature(command).parameters.items())[1:])
    groups = [
        {n: p for n, p in inspect.signature(reader).parameters.items() if n not in own}
        for reader in readers
    ]
    parameters = [p.replace(kind=p.KEYWORD_ONLY) for g in (*groups, own) for p in g.values()]

    @functools.wraps(command)
    def wrapper(**arguments: Any) -> None:
        parts = [
            reader(**{name: arguments.pop(name) for name in group})
            for reader, group in zip(readers, groups, strict=True)
        ]
        command(combine(*parts), **arguments)

    wrapper.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    wrapper.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return wrapper

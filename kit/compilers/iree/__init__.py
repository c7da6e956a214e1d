"""IREE, driven through each release's own native tools."""

from collections.abc import Iterator, Sequence
from typing import Any

from kit.compilers.iree import commands, diagnostics, flags, releases
from kit.compilers.iree.build import IreeBuild
from kit.compilers.iree.tools import bundled_tools
from kit.compilers.protocol import Compiler, PastedCommand
from kit.core.options import Options
from kit.core.toolchain import Toolchain


class Iree(Compiler):
    name = "iree"
    package = "iree-base-compiler"
    formats = ("onnx", "mlir")
    backends = tuple(releases.BACKENDS)
    releases = releases.RELEASES
    options = ("target", "opt_level", "data_tiling", "flags")
    comes_with_the_kit = True
    report_headings = (
        ("actual", "What happened?"),
        ("steps", "Steps to reproduce your issue"),
        ("component", "What component(s) does this issue relate to?"),
        ("version", "Version information"),
        ("context", "Additional context"),
    )

    def open(self, toolchain: Toolchain) -> IreeBuild:
        return IreeBuild(toolchain)

    def requirements(self, toolchain: Toolchain) -> Sequence[str]:
        return releases.requirements(toolchain)

    def declines(self, message: str) -> bool:
        return diagnostics.declines(message)

    def backend_in(self, raw_flags: Sequence[str]) -> str | None:
        return flags.backend_in(raw_flags)

    def names_a_target(self, flag: str) -> bool:
        return "target" in flag.partition("=")[0]

    def read_command(self, text: str, backend: str | None) -> PastedCommand | None:
        return commands.parse_command(text, lambda name: bundled_tools().knows(name), backend)

    def safer_options(self, options: Options) -> Iterator[tuple[dict[str, Any], str]]:
        for backend in ("llvm-cpu", "vmvx"):
            if backend != options.backend:
                yield {"backend": backend}, f"backend {backend}"
        gentlest = {"backend": options.backend, "opt_level": "O0", "data_tiling": "off"}
        yield gentlest, "no flags, O0 and no data tiling"

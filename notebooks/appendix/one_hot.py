"""Appendix to the lesson on the router."""

import re
import tempfile
from collections.abc import Callable
from pathlib import Path

import torch

import kit
from kit.views.plots import Plot


class Model(torch.nn.Module):
    """The exporter takes a module, so this wraps a function in one."""

    def __init__(self, function: Callable) -> None:
        super().__init__()
        self.function = function

    def forward(self, *inputs: torch.Tensor) -> torch.Tensor:
        return self.function(*inputs)


def export(function: Callable, *inputs: torch.Tensor, dynamic: tuple = (0,)) -> kit.Program:
    """A program for any function of tensors. `dynamic` lists the axes whose size is left open."""
    axes = {axis: torch.export.Dim(["tokens", "k"][axis]) for axis in dynamic}
    shapes = {"inputs": (axes,) * len(inputs)}
    return kit.Program.from_torch(Model(function), inputs, dynamic_shapes=shapes)


def pipeline(trace: kit.Trace) -> str:
    """The name of the pipeline that was chosen for the kernel."""
    selected = trace.after("iree-llvmgpu-select-lowering-strategy")
    return re.search(r"pipeline = (\w+)", selected.scope_text)[1]


def shared_memory_steps(snapshot: kit.Snapshot) -> str:
    """The kernel from its allocation on, without arithmetic and without types."""
    body = re.search(r"(?s) +%alloc = .*?(?=\n +return)", snapshot.scope_text)[0]
    lines = [line for line in body.splitlines() if not re.search("arith|extract|broadcast", line)]
    return "\n".join(re.sub(r" (\{in_bounds|:) .*", "", line) for line in lines)


def kernel_of(trace: kit.Trace) -> str:
    """The lowered kernel's text, marked as needing no further pipeline."""
    lowered = trace.after("iree-codegen-reconcile-translation-info").text
    kernel = re.search(r"(?ms)^  hal\.executable private @.*?^  }$", lowered)[0]
    info = "translation_info<pipeline = None workgroup_size = [64, 1, 1] subgroup_size = 64>"
    return kernel.replace("() {", f"() attributes {{translation_info = #iree_codegen.{info}}} {{")


def after_first_if(kernel: str, line: str) -> str:
    """The kernel with one more line, after the closing brace of its first `scf.if`."""
    return re.sub(r"(?s)( +)scf\.if .*?\n +}\n", rf"\g<0>\1{line}\n", kernel, count=1)


def check_with_llvm_ir(program: kit.Program, on: str, kernel: str = "") -> tuple[kit.Outcome, str]:
    """The outcome on `hip`, and the kernel as LLVM optimised it. `kernel` replaces IREE's own."""
    with tempfile.TemporaryDirectory() as scratch:
        flags = [f"--iree-hal-dump-executable-intermediates-to={scratch}"]
        if kernel:
            name = re.search(r"hal\.executable private @(\S+)", kernel)[1]
            path = Path(scratch, "kernel.mlir")
            path.write_text(kernel)
            flags.append(f"--iree-hal-substitute-executable-configuration={name}={path}")
        outcome = kit.check(program, on=on, backend="hip", flags=flags)
        return outcome, next(Path(scratch).glob("*_fb.optimized.ll")).read_text()


def phis_of_zero(llvm_ir: str) -> list[str]:
    """The lines on which LLVM picks between a value and zero."""
    return re.findall(r".* = phi .*zeroinitializer.*", llvm_ir)


def draw_weights(outcome: kit.Outcome, boxed: torch.Tensor) -> Plot:
    """The expected weights above the compiler's, with a box on one expert of each token."""
    title = f"{outcome.toolchain}, {outcome.backend}"
    if outcome.emulated:
        title += " (emulated)"
    weights = {"PyTorch": outcome.expected[0], title: outcome.outputs[0]}
    plot = Plot(f"Each token's weights for the experts, from PyTorch and from {title}", 5)
    panels = plot.subplots(2, sharex=True)
    for panel, (name, values) in zip(panels, weights.items(), strict=True):
        largest = outcome.expected[0].max()
        image = panel.imshow(values, cmap="Blues", vmin=0, vmax=largest, aspect="auto")
        panel.scatter(boxed, range(len(boxed)), s=330, marker="s", fc="none", ec="crimson", lw=2)
        panel.set(title=name, ylabel="token")
    panels[-1].set_xlabel("expert (each token's second choice is boxed)")
    plot.colorbar(image, ax=panels, label="weight")
    return plot


def draw_lanes() -> Plot:
    """A diagram of the race, on the row [1, 10]."""
    steps = ["zero own\nslot", "lane 0\nwrites", "read own\nslot", "add all\nlanes"]
    lanes = {
        "lane 0": ["slot 0 ← 0", "slot 0 ← 1\nslot 1 ← 10", "loads 1", "1 + 0 + … = 1"],
        "lane 1": ["slot 1 ← 0", "idle", "assumes 0,\nthough slot 1\nholds 10", "gives 0"],
        "lanes 2 to 63": ["slot n ← 0", "idle", "assume 0", "give 0"],
    }
    plot = Plot("Lane 0 writes 10 to slot 1. With no barrier, lane 1 assumes that it is 0", 4)
    axes = plot.subplots()
    for column, actions in enumerate(lanes.values()):
        axes.axvline(column, color="lightgrey", zorder=0)
        for step, action in enumerate(actions):
            box = {"boxstyle": "round", "fc": "mistyrose" if "holds" in action else "aliceblue"}
            axes.text(column, step, action, ha="center", va="center", bbox=box)
    axes.annotate("", (0.55, 1.75), (0.3, 1.3), arrowprops={"arrowstyle": "->", "color": "crimson"})
    axes.axhline(1.45, color="crimson", linestyle="--")
    axes.text(2.5, 1.38, "no barrier here", color="crimson", ha="right")
    axes.set_xticks(range(len(lanes)), lanes)
    axes.set_yticks(range(len(steps)), steps)
    axes.xaxis.tick_top()
    axes.set(xlim=(-0.55, 2.5), ylim=(3.4, -0.4), frame_on=False)
    return plot

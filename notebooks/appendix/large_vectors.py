"""Appendix to the lesson on large vectors."""

import math
import re

import pandas as pd

import kit
from kit.views.plots import Plot

FLOAT_BYTES = 4
# The loops, and the ops that the data flows through.
OUTLINED_OP = re.compile(r"\.(for(?:all)?|unpack|generic|pack|extract_slice(?= %unpack)) ")


def number_in(message: str) -> str:
    return re.search(r"\d+", message)[0]


def largest_vector(snapshot: kit.Snapshot) -> int:
    """The size in bytes of the largest vector type in the op that the pass ran on."""
    shapes = re.findall(r"vector<([\dx]+)xf32>", snapshot.scope_text)
    return FLOAT_BYTES * max((math.prod(map(int, shape.split("x"))) for shape in shapes), default=0)


def outline(snapshot: kit.Snapshot) -> list[str]:
    """Each loop as "loop", and each op with the shape that it yields."""
    text, steps = snapshot.scope_text, []
    for op in OUTLINED_OP.finditer(text):
        shape = re.search(r"(?:-> |to )tensor<(\S+)xf32>", text[op.end() :])[1]
        steps.append("loop" if op[1].startswith("for") else f"{op[1]} → {shape}")
    return steps


def side_by_side(snapshots: dict[str, kit.Snapshot]) -> pd.DataFrame:
    """A table with a column for the outline of each snapshot."""
    columns = {title: pd.Series(outline(snapshot)) for title, snapshot in snapshots.items()}
    return pd.DataFrame(columns).fillna("")


def draw_sizes(sizes: dict[str, list[int]], limit: int) -> Plot:
    peaks = ", ".join(f"{max(each):,} bytes on {on}" for on, each in sizes.items())
    plot = Plot(f"The largest vector after each pass. It peaks at {peaks}", 3.6)
    axes = plot.subplots()
    for (on, each), style in zip(sizes.items(), ("s-", "o-", ".--"), strict=True):
        axes.plot(each, style, label=on, drawstyle="steps-post")
    axes.axhline(limit, color="grey", linestyle=":", label=f"the limit, {limit}")
    axes.set_yscale("symlog", linthresh=256)
    axes.set(xlabel="passes that changed the dispatch", ylabel="largest vector, bytes")
    axes.set_ylim(-30, 6e5)
    plot.legend(loc="outside upper center", ncols=2, frameon=False)
    return plot

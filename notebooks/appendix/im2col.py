"""Appendix to the lesson on im2col."""

import numpy as np

import kit
from kit.views.plots import Plot


def lines_with(snapshot: kit.Snapshot, *words: str) -> list[str]:
    """The lines of a snapshot that hold all of these words."""
    return [line.strip() for line in snapshot.text.splitlines() if all(w in line for w in words)]


def layout_of(im2col: str) -> str:
    """An im2col op from `batch_pos` on, with its input and its output on lines of their own."""
    tail = im2col[im2col.index("batch_pos") :]
    return tail.replace(" ins(", "\nins(").replace(" outs(", "\nouts(")


def types_of(op: str) -> str:
    return op.rpartition(" : ")[2]


def read_offsets(snapshot: kit.Snapshot) -> list[str]:
    """The offsets of the slice with which the GPU kernel reads its images."""
    read = lines_with(snapshot, "extract_slice", ": tensor<16x24x16x", "to tensor<1x")[0]
    return read.split("[")[1].split("]")[0].split(", ")


def draw_windows(expected: np.ndarray, got: np.ndarray, release: str) -> Plot:
    """One channel of each result, with a row for each window and a column for each tap."""
    plot = Plot(f"The expected windows beside those of {release}, with wrong values in red", 5.4)
    panels = plot.subplots(1, 2, sharey=True)
    for panel, values, title in zip(panels, (expected, got), ("expected", release), strict=True):
        panel.imshow((values != expected).T, cmap="Reds", vmin=0, vmax=3, aspect="auto")
        panel.set(title=title, xticks=range(3), xlabel="tap")
        for (tap, window), value in np.ndenumerate(values):
            weight = "normal" if value == expected[tap, window] else "bold"
            panel.text(tap, window, int(value), ha="center", va="center", weight=weight)
        for edge in range(4, 24, 4):
            panel.axhline(edge - 0.5, color="grey", linewidth=0.6)
    rows = [f"image {k // 3}, row {k % 3}" for k in range(6)]
    panels[0].set_yticks(np.arange(6) * 4 + 1.5, rows)
    return plot

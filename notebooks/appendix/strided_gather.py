"""Appendix to the lesson on the gather from a slice."""

import numpy as np

from kit.views.plots import Plot

ROWS, ROW_LENGTH = 6, 12


def draw_reads(reads: dict[str, np.ndarray]) -> Plot:
    """The table as it lies in memory, once for each reader, with the addresses that it read."""
    starts = (f"{who} starts at {places[:, 0].tolist()}" for who, places in reads.items())
    plot = Plot(f"The addresses that are read: {'; '.join(starts)}", 4.8)
    addresses = np.arange(ROWS * ROW_LENGTH).reshape(ROWS, ROW_LENGTH)
    for panel, (who, places) in zip(plot.subplots(len(reads)), reads.items(), strict=True):
        panel.imshow(np.isin(addresses, places), cmap="Blues", vmax=3, aspect="auto")
        for (row, column), address in np.ndenumerate(addresses):
            look = {"weight": "bold"} if address in places else {"color": "grey"}
            panel.text(column, row, address, ha="center", va="center", **look)
        panel.set_xticks([1.5, 5.5, 9.5], ["plane 0", "plane 1", "plane 2"])
        panel.set(title=f"{who} reads the bold places", ylabel="row")
    return plot

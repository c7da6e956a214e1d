"""Appendix to the lesson on the racing scatter."""

import numpy as np

from kit.views.plots import Plot


def draw_runs(shares: dict[int, np.ndarray]) -> Plot:
    """For each number of voters, the share of the votes that each run counted."""
    titles = [
        f"{voters:,} voters: {(each < 1).sum()} runs wrong" for voters, each in shares.items()
    ]
    plot = Plot(f"The votes counted in each run. {'; '.join(titles)}", 5)
    panels = plot.subplots(len(shares), sharex=True)
    for panel, share, title in zip(panels, shares.values(), titles, strict=True):
        for runs, style in ((share == 1, "C0."), (share < 1, "C3x")):
            panel.plot(np.flatnonzero(runs), 100 * share[runs], style)
        panel.set(title=title, ylabel="counted, %", ylim=(0, 108))
    panels[-1].set_xlabel("run")
    return plot

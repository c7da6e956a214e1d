"""A metric over releases as a plot, and a regressed build's profile beside a good one's."""

from typing import TYPE_CHECKING

from kit.analysis.blame.profile import Profile, ProfiledKernel
from kit.analysis.sweep import Sweep
from kit.core.errors import KitError, Verdict
from kit.core.measurement import Metric
from kit.views.markup import block, code, folded, line, muted, shortened, table, text

if TYPE_CHECKING:
    from kit.views.plots import Plot

LOOP_LINES = 40
LOG_SCALE_FROM = 4  # the greatest figure over the least


def over_releases(sweep: Sweep) -> "Plot":
    """A point with its interval for each outcome, and a line for each backend or option."""
    from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

    from kit.views.plots import Plot

    measured = [(outcome, outcome.measurement) for outcome in sweep if outcome.measurement]
    if not measured:
        raise KitError("This sweep measured nothing. Give it a metric, such as metric='run-time'.")
    metric = measured[0][1].metric
    places = {name: n for n, name in enumerate(dict.fromkeys(o.toolchain for o in sweep))}
    figures = "; ".join(f"{o.toolchain} {metric.show(found.value)}" for o, found in measured)
    plot = Plot(f"{metric.in_words.capitalize()} by release: {figures}", 3.2)
    axes = plot.subplots()
    columns = list(dict.fromkeys(sweep.column(outcome) for outcome, _ in measured))
    for column in columns:
        points = [(o, found) for o, found in measured if sweep.column(o) == column]
        axes.errorbar(
            [places[outcome.toolchain] for outcome, _ in points],
            [found.value for _, found in points],
            [[f.value - f.low for _, f in points], [f.high - f.value for _, f in points]],
            marker="o",
            markersize=4,
            linewidth=1,
            capsize=3,
            label=column,
        )
    worse = [(places[o.toolchain], f.value) for o, f in measured if o.verdict == Verdict.REGRESSED]
    if worse:
        across, up = zip(*worse, strict=True)
        axes.scatter(across, up, s=110, facecolors="none", edgecolors="C3", label="regressed")
    values = [found.value for _, found in measured]
    if 0 < min(values) * LOG_SCALE_FROM < max(values):
        axes.set_yscale("log")
        axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        axes.yaxis.set_minor_formatter(NullFormatter())
    else:
        axes.set_ylim(0, 1.1 * max(found.high for _, found in measured) or 1)
    axes.yaxis.set_major_formatter(FuncFormatter(lambda v, _: metric.show(v) if v else "0"))
    compilers = list(dict.fromkeys(name.partition("@")[0] for name in places))
    labels = [name.partition("@")[2] if len(compilers) == 1 else name for name in places]
    axes.set_xticks(range(len(places)), labels, rotation=60, ha="right", parse_math=False)
    axes.set_xlim(-0.5, len(places) - 0.5)
    title = f"{metric.in_words.capitalize()} on {', '.join(compilers)}: median and interval"
    axes.set_title(title, fontsize=10)
    axes.spines[["top", "right"]].set_visible(False)
    if worse or len(columns) > 1:
        axes.legend(fontsize=8)
    return plot


def profile_view(profile: Profile, bad: str, good: str) -> str:
    show = Metric.COMPILE_TIME.show
    parts = []
    if profile.passes:
        rows = (
            [code(each.name), text(show(each.bad)), text(show(each.good))]
            for each in profile.slowest_passes
        )
        parts.append(folded("The passes by time", table(["pass", bad, good], rows), True))
    if profile.kernels:
        sides = "".join(map(_kernel_view, profile.kernels))
        pair = f'<div style="display:flex;flex-wrap:wrap;gap:12px">{sides}</div>'
        parts.append(folded("The kernel on both releases", pair, True))
    return "".join(parts)


def _kernel_view(kernel: ProfiledKernel) -> str:
    time = "" if kernel.seconds is None else f"{Metric.RUN_TIME.show(kernel.seconds)} alone"
    parts = (
        line(f"<b>{text(kernel.toolchain)}</b>", text(time)),
        line(code(kernel.name)),
        block(text(shortened(kernel.configuration, LOOP_LINES))),
        line(muted("The inner loop")),
        block(text(shortened(kernel.inner_loop or "(not available)", LOOP_LINES))),
    )
    return f'<div style="flex:1 1 22em;min-width:0">{"".join(parts)}</div>'

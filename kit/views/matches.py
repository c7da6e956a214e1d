"""The known cases that a failure appears to be."""

from collections.abc import Sequence

from kit.core.match import Match
from kit.views.markup import case_name, folded, line, link, muted, panel, text


def match_view(match: Match, unfolded: bool = True) -> str:
    links = (link(label.replace("_", " "), url) for label, url in match.links.items())
    evidence = "".join(line(muted(f"• {each}")) for each in match.evidence)
    return line(
        f"Looks like the known case <b>{case_name(match.case)}</b>",
        f"({text(match.title)}): {text(match.remedy)}.",
        *links,
    ) + folded("The evidence", evidence, unfolded)


def matches_view(matches: Sequence[Match]) -> str:
    return panel(*map(match_view, matches)) if matches else panel(line("No known case matches."))

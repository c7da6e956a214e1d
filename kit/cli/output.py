"""Print results for a person or, with --json, for a script."""

import json
import re
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from collections.abc import Iterable

    from kit.core.match import Match
    from kit.core.outcome import Outcome

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON alone on standard output.")]


def printable(text: str) -> str:
    """Return the text without control characters, which a terminal would act on."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f]", "", text)


def say(text: object = "") -> None:
    print(printable(str(text)), flush=True)


def say_json(value: Any) -> None:
    print(json.dumps(value, indent=2))


def outcome_row(outcome: "Outcome", column: str | None = None) -> str:
    """Return the outcome as one row of a table, with `column` in place of the backend."""
    verdict, column = outcome.verdict_label, column or outcome.backend
    details = "; ".join(filter(None, (outcome.message, *outcome.notes)))
    return f"{outcome.toolchain:<17} {column:<9} {verdict:<14} {details}".rstrip()


def say_matches(matches: "Iterable[Match]") -> None:
    for match in matches:
        say(f"known: {match!r}")
        for line in (*match.evidence, *match.links.values()):
            say(f"  - {line}")

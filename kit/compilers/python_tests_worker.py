"""Run a regression test in a build's own Python, where the kit is not installed."""


def run_test(script: str) -> str | None:
    """Return the message of an assertion that fails."""
    try:
        exec(script, {"__name__": "__main__"})
    except AssertionError as error:
        return " ".join(str(error).split()) or "an assertion fails"
    return None

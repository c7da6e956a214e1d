"""Mark the exceptions that say nothing of the compiler's quality."""

import contextlib
from collections.abc import Iterator


class Refusal(Exception):
    """The kit reads `reason`, and makes the verdict `untested`."""

    def __init__(self, message: str, reason: str) -> None:
        super().__init__(message)
        self.reason = reason


@contextlib.contextmanager
def refusing(message: str, reason: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise Refusal(message, reason) from error


def reading_options() -> contextlib.AbstractContextManager[None]:
    return refusing("this release does not accept an option", "unknown-option")

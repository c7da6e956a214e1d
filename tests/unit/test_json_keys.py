"""What the command prints under a key, Python has as the attribute of that name."""

import fake
import pytest
from fake import release

import kit

PROGRAM = fake.program(f"inc {fake.TRIGGER} inc")
KEYWORDS = {"pass": "pass_name"}


@pytest.mark.parametrize("verb", [kit.check, kit.trace, kit.bisect, kit.blame, kit.reduce])
def test_each_key_is_an_attribute(verb):
    with fake.installed("yn", guilty_pass="third"):
        result = verb(PROGRAM, release(0), cache=False)
    record = result.to_json()
    assert len(record) > 5
    for key, value in record.items():
        attribute = getattr(result, KEYWORDS.get(key, key))
        if isinstance(value, str | int | float) and key != "diff":
            assert attribute == value, key

import pytest

import kit


def names(message):
    return [match.case for match in kit.known(message)]


def test_sizes_names_and_places_make_no_difference():
    message = (
        "\x1b[1m/data/llama.mlir:812:7: \x1b[31merror:\x1b[0m \u2018stream.async.dispatch\u2019 op "
        "operand #12 must be\n variadic of index, but got '!stream.resource<transient>'"
    )
    assert names(message) == ["iree-21058-dynamic-concat"]


@pytest.mark.parametrize(
    "message",
    [
        "Segmentation fault (core dumped)",
        "error: operand #0 does not dominate this use",
        "error: failed to legalize operation 'math.ctpop' that was explicitly marked illegal",
        "OUT_OF_RANGE; attempted to access an address outside of the valid buffer range "
        "(offset=0, adjusted_length=64, end=63, buffer byte_length=48)",
        "1 of 4 values differ in output 0; at [0] got 0.0, expected nan",
    ],
)
def test_a_message_that_many_bugs_give_is_no_match(message):
    assert names(message) == []


def test_a_message_of_two_cases_says_so():
    matches = kit.known("One or more operations with large vector sizes (4096 bytes) were found:")
    assert len(matches) == 2 and all("tell them apart" in m.evidence[-1] for m in matches)


def test_an_empty_message_is_a_mistake():
    with pytest.raises(kit.KitError, match="empty"):
        kit.known(" \n")

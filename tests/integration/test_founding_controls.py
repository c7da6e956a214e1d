"""What the founding cases' verdicts depend on, beyond the verdicts themselves."""

import numpy as np
import pytest

import kit


def test_large_vectors_fails_and_is_mended_on_one_and_the_same_cpu():
    case = kit.Case("large-vectors")
    portable = case.options(case.fixed)
    assert "(16384 bytes)" in kit.check(case.program(), on=case.affected, **portable).message
    reported = kit.compile(case.program(), on=case.fixed, **case.options(case.affected))
    assert "znver4" in reported.commands[-1]


@pytest.mark.parametrize("on", ["iree@3.8.0", "iree@3.9.0"])
def test_large_vectors_keeps_data_tiling_on_where_its_flag_changed(on):
    case = kit.Case("large-vectors")
    assert kit.trace(case.program(on), on=on, **case.options(on)).appears("linalg.mmt4d")


def test_im2col_offset_expects_the_windows_of_its_input():
    program = kit.Case("im2col-offset").program()
    padded = np.pad(program.inputs[0], [(0, 0), (0, 0), (1, 1), (0, 0)])
    for channel, tap in np.ndindex(8, 3):
        window = padded[:, :, tap : tap + 4, channel]
        assert (program.expected[0][channel, tap] == window.ravel()).all()

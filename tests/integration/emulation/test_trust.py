"""A quick part of benchmarks/emulation_trust.py: each line leans on another part of the model."""

import pytest
from integration.emulation.trust_programs import SAMPLES

import kit


@pytest.mark.parametrize(
    ("name", "release", "backend"),
    [
        ("softmax-256", "2.9.0", "hip"),  # bpermute, and barriers as inline assembly
        ("layer-norm-dynamic", "2.9.0", "cuda"),
        ("sum-4096", "3.5.0", "hip"),  # DPP across several waves
        ("scatter", "3.5.0", "cuda"),
        ("matmul-f16-large", "3.5.0", "cuda"),  # cp.async, ldmatrix and mma
        ("matmul-f16", "3.14.0", "hip"),  # MFMA
        ("matmul-i8", "3.14.0", "hip"),
        ("convolution", "3.14.0", "hip"),  # reads that run off the end of a buffer
        ("gather-dynamic", "3.14.0", "hip"),
        ("argmax", "3.14.0", "cuda"),  # ballots
        ("power-softplus", "3.14.0", "cuda"),  # libdevice, and the newest constant syntax
    ],
)
def test_a_right_program_is_not_called_wrong(name, release, backend):
    outcome = kit.check(SAMPLES[name].program(), f"iree@{release}", backend, repeat=1)
    assert outcome.verdict == "ok", outcome

"""Inputs in the forms in which people have them."""

import contextlib

import numpy as np
import onnx
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from support import onnx_text, seeded

import kit
from kit.core.values.arrays import describe
from kit.core.values.literals import parse_literal
from kit.formats.onnx.source import interface_of

MODEL = kit.Program.from_onnx(
    onnx_text("m (float[N,2] a, float[2] b) => (float[N,2] y) { y = Sub(a, b) }")
)
A, B = np.float32([[1, 2], [3, 4]]), np.float32([5, 7])


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("fortran.npy", np.asfortranarray(A))
    np.save("big endian é.npy", B.astype(">f4"))
    np.savez("named.npz", b=B, a=A)
    np.savez_compressed("ordered.npz", A, B)
    np.save("objects.npy", np.array([{}]), allow_pickle=True)
    A.tofile("a.bin")
    B.tofile("b.bin")
    (tmp_path / "cut.npy").write_bytes((tmp_path / "fortran.npy").read_bytes()[:-3])
    (tmp_path / "cut.npz").write_bytes((tmp_path / "named.npz").read_bytes()[:-30])
    with open("vast.npy", "wb") as file:
        header = {"descr": "<f4", "fortran_order": False, "shape": (10**12,)}
        np.lib.format.write_array_header_1_0(file, header)
    (tmp_path / "test_data_set_0").mkdir()
    for name, array in {"input_0": A, "input_1": B, "output_0": A - B}.items():
        onnx.save_tensor(onnx.numpy_helper.from_array(array), f"test_data_set_0/{name}.pb")


def fitted(inputs):
    return interface_of(MODEL.source).fit_inputs(MODEL.replace(inputs=inputs).inputs)


@pytest.mark.parametrize(
    "inputs",
    [
        ["fortran.npy", "@big endian é.npy"],
        ["named.npz"],
        ["ordered.npz"],
        ["a.bin", "b.bin"],
        ["2x2xf32=@a.bin", "2xf32=5,7"],
        ["2x2xf32=[1 2][3 4]", [5, 7]],
        "test_data_set_0",
        {"b": B, "a": "2x2xf32=1 2 3 4"},
    ],
)
def test_every_form_gives_the_same_arrays(inputs):
    for got, want in zip(fitted(inputs), (A, B), strict=True):
        np.testing.assert_array_equal(got, want, strict=True)
        assert got.flags.c_contiguous


def test_a_data_set_brings_its_expected_values():
    [expected] = MODEL.replace(inputs=["test_data_set_0"]).expected
    np.testing.assert_array_equal(expected, A - B)


@pytest.mark.parametrize(
    "names", [["named.npz"], ["a.bin", "b.bin"], [f"test_data_set_0/input_{n}.pb" for n in "01"]]
)
def test_a_suffix_may_be_in_capitals(tmp_path, names):
    renamed = [(tmp_path / name).rename(name.upper().rpartition("/")[2]) for name in names]
    np.testing.assert_array_equal(fitted(renamed)[1], B)


def test_saving_replaces_no_other_model_and_no_values_of_the_users(tmp_path):
    MODEL.replace(inputs=[A, B]).save("out")
    MODEL.replace(inputs=[-A, B]).save("out")
    other = kit.Program.from_onnx(MODEL.text.replace("Sub", "Add"))
    with pytest.raises(kit.KitError, match=r"model\.onnx already exists"):
        other.save("out")
    np.save("out/input_1.npy", -B)
    with pytest.raises(kit.KitError, match=r"input_1\.npy already exists"):
        MODEL.replace(inputs=[A, B]).save("out")
    assert other.save("out", overwrite=True).read_bytes() == other.source


@pytest.mark.parametrize(
    ("value", "complaint"),
    [
        ("objects.npy", "not a plain array"),
        ("cut.npy", "truncated"),
        ("cut.npz", "truncated"),
        ("vast.npy", "limit"),
        ("a.bin", "16 bytes of a.bin do not make"),
        ("2xf32=1 2 3", "needs 2 values"),
        ("2xf32=1 two", "two"),
        ("2xi8=1 300", "out of range"),
        ("2xfloat=1 2", "The types are"),
        ("absent.npy", "No such file"),
        (".", "no input_0.pb"),
    ],
)
def test_what_is_wrong_with_a_value_is_named(value, complaint):
    with pytest.raises(kit.KitError, match=complaint):
        fitted([A, value])


@seeded
@given(
    arrays(
        st.sampled_from(["?", "i1", "i8", "u8", "f2", "f4", "f8"]),
        array_shapes(min_dims=0, max_side=3),
    ),
    st.sampled_from([" ", ",", ", ", "\n"]),
)
def test_a_printed_literal_parses_back(array, separator):
    text = f"{describe(array)}={separator.join(map(str, array.ravel().tolist()))}"
    np.testing.assert_array_equal(parse_literal(text), array, strict=True)


@seeded
@given(st.from_regex(r"(\d{1,2}x){0,3}[a-z]{1,2}\d{1,2}(=[-\d .,e\[\]nai]{0,9})?", fullmatch=True))
def test_any_literal_gives_its_shape_or_a_message(text):
    with contextlib.suppress(kit.KitError):
        assert parse_literal(text).ndim == len(text.partition("=")[0].split("x")) - 1

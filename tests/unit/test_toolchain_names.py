import os

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import seeded

import kit
from kit.compilers.iree.releases import RELEASES, requirements
from kit.compilers.registry import select


def names(*given):
    return [str(toolchain) for toolchain in select(given)]


def test_a_series_stands_for_its_listed_releases():
    assert names("onnxruntime@1.19..1.20") == ["onnxruntime@1.19.2", "onnxruntime@1.20.1"]
    assert names("onnxruntime@1.20.0", "xla@0.4") == ["onnxruntime@1.20.0", "xla@0.4.38"]
    assert names("xla@0.4..0.4.13") == ["xla@0.4.13"]


def test_names():
    assert len(names("iree")) == 16
    assert names("iree@3.4", "iree@3.4.0") == ["iree@3.4.0"]
    assert names("iree@3.9..3.11.0") == ["iree@3.9.0", "iree@3.10.0", "iree@3.11.0"]
    assert names("iree@3.14.0..3.99") == ["iree@3.14.0", "iree@3.99.0"]
    assert names("iree@3.7.1..3.8") == ["iree@3.7.1", "iree@3.8.0"]
    assert names("iree@3.7..3.7.1") == ["iree@3.7.0", "iree@3.7.1"]
    assert names("iree@../build") == [f"iree@{os.path.realpath('../build')}"]


@pytest.mark.parametrize("name", ["", "3.4.0", "gcc@12", "iree@", "iree@new", "iree@3.6..3.3"])
def test_bad_names_are_refused(name):
    with pytest.raises(kit.KitError):
        select(name)


@seeded
@given(st.text("0123456789.@/~ localrc-+!\0", max_size=12))
def test_any_name_is_refused_or_spells_itself(build):
    try:
        toolchains = select(f"iree@{build}")
    except kit.KitError:
        return
    assert [select(str(toolchain)) for toolchain in toolchains] == [[t] for t in toolchains]


@seeded
@given(st.integers(0, 15), st.integers(0, 15))
def test_a_range_is_a_slice_of_the_releases(a, b):
    a, b = sorted((a, b))
    assert [t.build for t in select(f"iree@{RELEASES[a]}..{RELEASES[b]}")] == list(
        RELEASES[a : b + 1]
    )


def test_a_compiler_patch_release_takes_the_nearest_runtime():
    assert requirements(select("iree@3.7.1")[0])[1] == "iree-base-runtime>=3.7,<=3.7.1"

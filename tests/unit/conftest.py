import pytest


@pytest.fixture(autouse=True)
def no_downloads(monkeypatch, tmp_path_factory):
    """A unit test that needed a compiler release would find none, and could not fetch one."""
    monkeypatch.setenv("KIT_TOOLCHAIN_DIR", str(tmp_path_factory.getbasetemp() / "no-toolchains"))
    monkeypatch.setenv("UV_OFFLINE", "1")

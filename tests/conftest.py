import os

import pytest

from kit.core.locations import toolchain_folder


@pytest.fixture(scope="session", autouse=True)
def fresh_results(tmp_path_factory):
    """Share the installed toolchains, but never a result from an earlier run."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("KIT_TOOLCHAIN_DIR", str(toolchain_folder()))
        patch.setenv("KIT_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    if report.skipped and os.environ.get("CI") and not item.get_closest_marker("gpu"):
        report.outcome, report.longrepr = "failed", f"skipped in CI: {report.longrepr}"
    return report


def pytest_addoption(parser):
    parser.addoption(
        "--thorough",
        action="store_true",
        help="Also try every change of verdict, every lesson's widgets, every case's page, "
        "and the tests that are marked `thorough`.",
    )


def pytest_collection_modifyitems(config, items):
    if not config.option.thorough:
        left_out = [item for item in items if item.get_closest_marker("thorough")]
        config.hook.pytest_deselected(items=left_out)
        items[:] = [item for item in items if item not in left_out]

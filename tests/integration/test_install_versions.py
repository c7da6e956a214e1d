"""An install gives the release that was asked for. The real uv installs tiny made-up wheels."""

import shutil
import zipfile

import pytest

import kit
from kit.compilers.registry import lacks_wheel, select, select_one
from kit.core.errors import Untested
from kit.core.toolchain import Toolchain
from kit.execution.install import ensure_installed, environment_of, site_packages

OVERRIDE = 'override-dependencies = ["toy==1.0"]\n'


def write_wheel(folder, version, tag="py3-none-any"):
    with zipfile.ZipFile(folder / f"toy-{version}-{tag}.whl", "w") as wheel:
        info = f"toy-{version}.dist-info"
        wheel.writestr(
            f"{info}/METADATA", f"Metadata-Version: 2.1\nName: toy\nVersion: {version}\n"
        )
        wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        wheel.writestr(f"{info}/RECORD", "")


def install(version):
    environment = ensure_installed(Toolchain("toy", version), [f"toy=={version}"])
    return [path.stem for path in site_packages(environment).glob("*.dist-info")]


@pytest.fixture(autouse=True)
def users_settings(tmp_path, monkeypatch):
    """Only the user's own uv.toml says where the wheels are."""
    wheels, settings = tmp_path / "wheels", tmp_path / "config" / "uv" / "uv.toml"
    for folder in (wheels, settings.parent):
        folder.mkdir(parents=True)
    write_wheel(wheels, "1.0")
    write_wheel(wheels, "2.0")
    write_wheel(wheels, "3.0", "cp38-cp38-linux_x86_64")
    settings.write_text(f'no-index = true\nfind-links = ["{wheels}"]\n')
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    monkeypatch.setenv("KIT_TOOLCHAIN_DIR", str(tmp_path / "toolchains"))
    monkeypatch.delenv("UV_CONFIG_FILE", raising=False)
    monkeypatch.chdir(tmp_path)
    return settings


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("pyproject.toml", f'[project]\nname = "p"\nversion = "1"\n[tool.uv]\n{OVERRIDE}'),
        ("uv.toml", OVERRIDE),
    ],
)
def test_a_project_above_the_toolchains_has_no_say(name, text, tmp_path, monkeypatch):
    (tmp_path / name).write_text(text)
    (tmp_path / "overrides.txt").write_text("toy==1.0")
    monkeypatch.setenv("UV_OVERRIDE", str(tmp_path / "overrides.txt"))
    assert install("2.0") == ["toy-2.0"]


def test_another_release_never_gets_the_name(users_settings):
    users_settings.write_text(users_settings.read_text() + OVERRIDE)
    with pytest.raises(Untested, match=r"installed 1\.0 in place of toy==2\.0"):
        install("2.0")
    assert not environment_of(Toolchain("toy", "2.0")).exists()


def test_a_folder_that_holds_another_release_is_replaced():
    install("1.0")
    shutil.move(*(environment_of(Toolchain("toy", each)) for each in ("1.0", "2.0")))
    assert install("2.0") == ["toy-2.0"]


def test_settings_that_a_variable_names(users_settings, monkeypatch):
    users_settings.rename("mine.toml")
    monkeypatch.setenv("UV_CONFIG_FILE", "mine.toml")
    assert install("2.0") == ["toy-2.0"]


def test_a_release_for_other_pythons_says_so():
    with pytest.raises(Untested, match=r"no wheel for Python 3\.\d+"):
        install("3.0")
    lacking = [str(t) for t in select("onnxruntime") if lacks_wheel(t, "3.12")]
    assert lacking == ["onnxruntime@1.15.1", "onnxruntime@1.16.3"]


def test_the_newest_nightly_is_one_whose_wheels_all_fit(tmp_path, monkeypatch):
    def add(package, day, tag="py3-none-any"):
        (tmp_path / f"iree_base_{package}-3.15.0rc2026120{day}-{tag}.whl").touch()

    monkeypatch.setenv("KIT_FIND_LINKS", str(tmp_path))
    add("compiler", 4, "cp311-cp311-win_amd64")
    with pytest.raises(kit.KitError, match="fits this Python"):
        select_one("iree@nightly")
    for day in (1, 2, 3):
        add("compiler", day)
    add("runtime", 1)
    add("runtime", 2, "cp38-cp38-manylinux_2_28_x86_64")
    add("runtime", 4)
    assert select_one("iree@nightly").build == "3.15.0rc20261201"

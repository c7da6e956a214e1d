"""One virtual environment per release, made by uv on first use.

An environment is built under another name and renamed when whole, under a file lock, so that a
folder with the final name is always complete.
"""

import os
import shutil
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from packaging.utils import canonicalize_name, parse_wheel_filename

from kit.core.errors import KitError, Untested
from kit.core.locations import toolchain_folder
from kit.core.progress import Listener, progress
from kit.core.toolchain import Toolchain
from kit.execution.cache import key_for
from kit.execution.fingerprints import fingerprint
from kit.execution.nightlies import find_links
from kit.execution.process import run_process

INSTALL_SECONDS = 3600
_finding_uv = threading.Lock()  # it reads sysconfig, whose first use is not thread-safe


def environment_of(toolchain: Toolchain) -> Path:
    if not toolchain.wheel:
        return _root() / f"{toolchain.compiler}-{toolchain.build}"
    if not toolchain.wheel.is_file():
        raise KitError(f"There is no wheel {toolchain.wheel}. Check the path.")
    # A wheel that was built again, or whose runtime was, is another build under the same name.
    state = fingerprint(toolchain.wheel.parent.glob(f"*-{toolchain.packaged_version}-*.whl"))
    return _root() / "wheels" / f"{toolchain.compiler}-{key_for(toolchain.build, state)[:16]}"


def site_packages(environment: Path) -> Path:
    return environment / "lib" / "python{}.{}".format(*sys.version_info) / "site-packages"


def is_installed(toolchain: Toolchain) -> bool:
    # The interpreter is a link, which dangles if the Python that made it has been removed.
    return (environment_of(toolchain) / "bin" / "python").exists()


def installed_toolchains() -> list[Toolchain]:
    names = (path.name.rpartition("-") for path in _root().glob("[a-z]*-[0-9]*"))
    return [t for compiler, _, build in names if is_installed(t := Toolchain(compiler, build))]


def ensure_installed(toolchain: Toolchain, requirements: Sequence[str]) -> Path:
    """The release's environment, or `Untested` with the reason why it cannot be had."""
    environment = environment_of(toolchain)
    if is_installed(toolchain):
        return environment
    try:
        with (
            progress(f"Installing {toolchain}", is_install=True) as report,
            _locked(toolchain, report) as staging,
        ):
            if not is_installed(toolchain):
                _uv(
                    ["venv", "--relocatable", "--no-project", "-p", sys.executable, staging], report
                )
                listing = staging / "requirements.txt"  # only a file can carry `--hash` pins
                listing.write_text("\n".join(_with_wheel(requirements, toolchain.wheel)))
                places = filter(None, [find_links(), toolchain.wheel and toolchain.wheel.parent])
                options = ["--only-binary=:all:", "--verify-hashes"]
                options += [f"--find-links={place}" for place in places]
                _uv(["pip", "install", "-p", staging, *options, "-r", listing], report)
                shutil.rmtree(environment, ignore_errors=True)
                environment.parent.mkdir(exist_ok=True)
                staging.rename(environment)
    except OSError as error:
        raise Untested(
            f"{toolchain} could not be installed: {error}{_remedy(toolchain)}"
        ) from error
    return environment


def _with_wheel(requirements: Sequence[str], wheel: Path | None) -> list[str]:
    """With the wheel file in place of the release of its name."""
    if not wheel:
        return list(requirements)
    name = parse_wheel_filename(wheel.name)[0]
    others = [line for line in requirements if canonicalize_name(_name_in(line)) != name]
    if len(others) == len(requirements):
        raise KitError(f"{wheel.name} is not this compiler. Give a wheel of {_name_in(others[0])}.")
    return [f"{name} @ {wheel.as_uri()}", *others]


def _name_in(requirement: str) -> str:
    from packaging.requirements import Requirement

    return Requirement(requirement.partition(" --hash")[0]).name


def _remedy(toolchain: Toolchain) -> str:
    if toolchain.wheel:
        return " Put the wheels that were built with it, such as its runtime, in the same folder."
    if toolchain.version and toolchain.version.is_prerelease and not find_links():
        return " For a nightly, name its page or folder with --find-links or in KIT_FIND_LINKS."
    return ""


def remove(toolchain: Toolchain, requirements: Sequence[str]) -> bool:
    """Delete a release's environment, and say whether there was one."""
    with progress(f"Removing {toolchain}") as report, _locked(toolchain, report) as staging:
        if not environment_of(toolchain).exists():
            return False
        environment_of(toolchain).rename(staging)
        # uv's cache holds hard links to the same files, which would keep the space in use.
        _uv(["cache", "clean", *map(_name_in, requirements)], report)
    return True


def disk_use(*toolchains: Toolchain) -> int:
    """Bytes in use, counting once the files that environments share."""
    sizes = {}
    for toolchain in toolchains:
        for folder, _, names in os.walk(environment_of(toolchain)):
            for name in names:
                status = os.lstat(os.path.join(folder, name))
                sizes[status.st_ino] = status.st_size
    return sum(sizes.values())


def _root() -> Path:
    return toolchain_folder() / str(sys.implementation.cache_tag)


@contextmanager
def _locked(toolchain: Toolchain, report: Listener) -> Iterator[Path]:
    """Hold the toolchain's lock, and yield a scratch path beside its environment."""
    from filelock import FileLock, Timeout  # slow to import, and seldom needed

    staging = _root() / ".staging" / environment_of(toolchain).name
    staging.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(f"{staging}.lock")
    try:
        lock.acquire(timeout=0)
    except Timeout:
        report("waiting for another process")
        lock.acquire()
    try:
        shutil.rmtree(staging, ignore_errors=True)  # left by a process that was killed
        yield staging
    finally:
        shutil.rmtree(staging, ignore_errors=True)
        lock.release()


def _uv(arguments: Sequence[str | Path], report: Listener) -> None:
    from uv import find_uv_bin

    with _finding_uv:
        uv = find_uv_bin()
    shown = {""}

    def show(line: str) -> None:
        if line not in shown and line.startswith("Download"):
            shown.add(line)
            report(line)

    finished = run_process(
        [
            uv,
            "--color=never",
            "--cache-dir",
            toolchain_folder() / "downloads",
            *arguments,
        ],
        seconds=INSTALL_SECONDS,
        cwd=_root(),  # away from any project whose settings would constrain the versions
        watch=show,
    )
    if not finished.ok:
        raise OSError(" ".join(finished.stderr.split("environment at:")[-1].split())[-500:])

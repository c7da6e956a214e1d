"""Toolchain names: `iree@3.4.0`, `iree@local`, `iree@/some/build`, `iree`, `iree@3.3.0..3.6.0`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from packaging.version import InvalidVersion, Version

from kit.core.errors import KitError

LOCAL = "local"


@dataclass(frozen=True)
class Toolchain:
    compiler: str
    build: str  # a release number, "local", or an absolute path

    def __str__(self) -> str:
        return f"{self.compiler}@{self.build}"

    @property
    def folder(self) -> Path | None:
        return Path(self.build) if self.build.startswith("/") else None

    @property
    def version(self) -> Version | None:
        return None if self.folder or self.build == LOCAL else Version(self.build)

    @property
    def order(self) -> tuple[str, bool, Version]:
        """Sorts releases by age, with unreleased builds last."""
        return self.compiler, self.version is None, self.version or Version("0")


def parse_toolchains(name: str, releases: Mapping[str, Sequence[str]]) -> list[Toolchain]:
    """The builds that `name` stands for, given each compiler's known releases, oldest first."""
    compiler, at, build = name.strip().partition("@")
    compiler = compiler.lower()
    if compiler not in releases:
        examples = " or ".join(f"{known}@{versions[-1]}" for known, versions in releases.items())
        raise KitError(f"{name!r} names no known compiler. Write a toolchain like {examples}.")
    known = releases[compiler]
    if not at:
        return [Toolchain(compiler, version) for version in known]
    if build == LOCAL:
        return [Toolchain(compiler, LOCAL)]
    if "/" in build or build in (".", ".."):
        return [Toolchain(compiler, str(_folder(build)))]
    first, dots, last = build.partition("..")
    if not dots:
        return [Toolchain(compiler, _release(build, known, name))]
    low = _release(first, known, name) if first else known[0]
    high = _release(last, known, name) if last else known[-1]
    if Version(low) > Version(high):
        raise KitError(f"The range {name!r} is empty. Put the older release first.")
    inside = {v for v in known if Version(low) <= Version(v) <= Version(high)}
    # An end is tried even if it is not listed: it may be a patch release, or newer than the kit.
    return [Toolchain(compiler, v) for v in sorted({low, *inside, high}, key=Version)]


def _folder(text: str) -> Path:
    try:
        return Path(text).expanduser().resolve()
    except (RuntimeError, ValueError, OSError) as error:
        raise KitError(f"{text!r} is not a usable path ({error}). Give a build folder.") from error


def _release(text: str, known: Sequence[str], name: str) -> str:
    try:
        version = Version(text)
    except InvalidVersion:
        raise KitError(
            f"{name!r} is not a toolchain. After the @ put a release ({known[-1]}), a range "
            f"({known[0]}..{known[-1]}), 'local', or the path of a build folder (./build)."
        ) from None
    for release in known:
        # 0.27 stands for the listed 0.27.0.post1.
        if version in (Version(release), Version(Version(release).base_version)):
            return release
    if version.base_version != str(version):
        return str(version)
    missing_parts = max(0, 3 - len(version.release))
    return str(version) + ".0" * missing_parts

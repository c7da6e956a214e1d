"""Builds that are on no index, but on a find-links page or in a folder that the user names."""

import functools
import os
import re
from pathlib import Path

from packaging.tags import sys_tags
from packaging.utils import InvalidWheelFilename, canonicalize_name, parse_wheel_filename
from packaging.version import InvalidVersion, Version

from kit.core.errors import KitError

VARIABLE = "KIT_FIND_LINKS"
PAGE_SECONDS = 60
_WHEEL_NAME = re.compile(r"[\w.+!-]+\.whl")


def find_links() -> str | None:
    """The page's address, or the absolute path of the folder or the saved page."""
    place = os.environ.get(VARIABLE)
    if not place or "://" in place:
        return place or None
    if not (path := Path(place).expanduser().absolute()).exists():
        raise KitError(f"There is no {place}. Give --find-links a folder of wheels, or a page.")
    return str(path)


def linked_versions(package: str) -> list[str]:
    """Return the versions that are there with a wheel for this machine, oldest first."""
    return [str(version) for version, fits in sorted(_wheels_of(package).items()) if fits]


def can_be_had(requirement: str) -> bool:
    """Whether a nightly's pin can be met, as far as the place that has such wheels shows."""
    package, _, pinned = requirement.partition("==")
    wheels = _wheels_of(package)
    try:
        version = Version(pinned)
    except InvalidVersion:
        return True
    return wheels.get(version, False) if wheels and version.is_prerelease else True


def _wheels_of(package: str) -> dict[Version, bool]:
    """Return, for each version there, whether a wheel of it fits this Python and platform."""
    if not (place := find_links()):
        return {}
    names = os.listdir(place) if os.path.isdir(place) else _wheels_on_page(place)
    return _sorted_out(tuple(names), package)


@functools.cache
def _sorted_out(names: tuple[str, ...], package: str) -> dict[Version, bool]:
    supported = set(sys_tags())
    versions: dict[Version, bool] = {}
    for name in names:
        try:
            distribution, version, _, tags = parse_wheel_filename(name)
        except InvalidWheelFilename:
            continue
        if distribution == canonicalize_name(package):
            versions[version] = versions.get(version, False) or not supported.isdisjoint(tags)
    return versions


@functools.cache
def _wheels_on_page(place: str) -> list[str]:
    import urllib.parse
    import urllib.request  # slow to import, and seldom needed

    address = place if "://" in place else Path(place).as_uri()
    try:
        with urllib.request.urlopen(address, timeout=PAGE_SECONDS) as page:
            return _WHEEL_NAME.findall(urllib.parse.unquote(page.read().decode(errors="replace")))
    except (OSError, ValueError) as error:
        raise KitError(f"Cannot read {place}: {error}. Check --find-links.") from error

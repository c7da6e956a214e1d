"""Builds that are on no index, but on a find-links page or in a folder that the user names."""

import functools
import os
import re
from pathlib import Path

from packaging.utils import InvalidWheelFilename, canonicalize_name, parse_wheel_filename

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
    """The versions of a package that are there, oldest first; none if no place was named."""
    if not (place := find_links()):
        return []
    names = os.listdir(place) if os.path.isdir(place) else _wheels_on_page(place)
    versions = set()
    for name in names:
        try:
            distribution, version, _, _ = parse_wheel_filename(name)
        except InvalidWheelFilename:
            continue
        if distribution == canonicalize_name(package):
            versions.add(version)
    return [str(version) for version in sorted(versions)]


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

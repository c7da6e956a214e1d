"""Link each mention of a case, or of a page of the manual, to its page.

This is done on the built HTML, since many mentions are in the stored outputs of notebooks, which
must also read well where there is no site.
"""

from collections.abc import Mapping
from pathlib import Path

from bs4 import BeautifulSoup
from layout import url_of

from kit.views.markup import CASE_NAME_CLASS

# Elements whose whole text may be a name: inline code, a table's heading, and a Python string.
_MAYBE_A_NAME = "code, th, .highlight .s2"


def with_cross_links(body: str, page: str, targets: Mapping[str, str]) -> str:
    """`page` is this page's path without a suffix. `targets` gives the source page of each name."""
    soup = BeautifulSoup(body, "html.parser")
    for element in soup.select(f".{CASE_NAME_CLASS}, {_MAYBE_A_NAME}"):
        name = element.get_text().strip('"')
        if name not in targets or element.find_parent(["a", "h1"]) or element.find("a"):
            continue
        # A case may be called by a plain word, which is then no sign that the case is meant.
        if name.isalnum() and CASE_NAME_CLASS not in element.get_attribute_list("class"):
            continue
        target = Path(targets[name])
        if target.with_suffix("") != Path(page):
            link = soup.new_tag("a", href=url_of(target, Path(page).parent))
            link.extend(list(element.contents))
            element.append(link)
    return str(soup)

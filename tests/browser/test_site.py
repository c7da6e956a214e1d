"""The static site, built once and read in Chromium with no kernel and no network."""

import shutil
import subprocess
import sys
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
import tomli_w
from browsing import chromium, local_page, step_and_flip
from notebook_parts import ALL_NOTEBOOKS

import kit

ROOT = Path(__file__).parents[2]
MARKUP = '<b id="markup">*a* `b` ``` [c](d) {ref}`e` --f $g$ &amp; # h</b>'
# Anything wider than its box, and so cut off or behind a scroll bar.
TOO_WIDE = """() => [document.documentElement, ...document.querySelectorAll('article *')]
    .filter(e => e.scrollWidth > e.clientWidth + 1 && e.clientWidth > 1)
    .filter(e => e.matches('html, article > *') || getComputedStyle(e).overflowX != 'visible')
    .map(e => e.innerText.slice(0, 80))"""
ARTICLE = """html => {
    const article = new DOMParser().parseFromString(html, 'text/html').querySelector('article');
    const all = selector => [...article.querySelectorAll(selector)];
    return {
        text: article.textContent,
        links: all('a').map(link => link.getAttribute('href')),
        verdicts: all('[data-verdict]').map(badge => badge.textContent),
    };
}"""


def build(*arguments):
    command = [sys.executable, ROOT / "docs/site/build.py", *arguments]
    return subprocess.run(command, capture_output=True, text=True, timeout=900)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    case = folder / "marked-up"
    case.mkdir()
    (case / "model.mlir").write_text(f"// {MARKUP}\n```\nmodule {{}}\n")
    record = dict.fromkeys(("title", "symptom", "cause", "upstream_search", "guilty_pass"), MARKUP)
    record |= {"format": 1, "links": {MARKUP: "javascript:void(0)"}}
    record |= {"program": {"source": "model.mlir"}, "verdicts": {"iree@3.4.0": "crash"}}
    (case / "case.toml").write_text(tomli_w.dumps(record))
    built = build(folder / "html", "--case", case)
    assert (built.returncode, built.stderr) == (0, "")
    yield folder / "html"
    shutil.rmtree(folder)


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


def test_every_page_fits_a_laptop_and_links_only_to_what_exists(site, browser):
    pages = [path for path in site.rglob("*.html") if "_static" not in path.parts]
    expected = [f"docs/{path.stem}.html" for path in ROOT.glob("docs/*.md")]
    expected += [f"notebooks/{path.stem}.html" for path in ALL_NOTEBOOKS]
    assert {site / name for name in expected} <= set(pages)
    too_wide, targets = {}, set()
    with local_page(browser) as page:
        page.on("requestfailed", lambda request: targets.add(request.url))
        for path in pages:
            page.goto(path.as_uri())
            page.evaluate(
                "document.querySelectorAll('article details').forEach(d => d.open = true)"
            )
            if found := page.evaluate(TOO_WIDE):
                too_wide[str(path.relative_to(site))] = found
            targets.update(page.evaluate("[...document.links].map(link => link.href)"))
    assert not too_wide
    files = {Path(unquote(urlsplit(url).path)) for url in targets if url.startswith("file:")}
    assert files and not [path for path in files if not path.exists()]


def test_a_reader_steps_and_flips_without_scripts(site, browser):
    flipped = set()
    with local_page(browser, java_script_enabled=False) as page:
        for path in ALL_NOTEBOOKS:
            page.goto((site / "notebooks" / f"{path.stem}.html").as_uri())
            for steps in page.locator(".kit-steps").all():
                step_and_flip(steps)
                if steps.get_by_label("(fixed)").count():
                    flipped.add(path.name)
    assert flipped >= {case.notebook for case in kit.list_cases() if case.notebook}


def test_the_flip_shows_the_fix(site, browser):
    with local_page(browser, color_scheme="dark") as page:
        page.goto((site / "notebooks/08-scatter-race.html").as_uri())
        shown = page.locator(".kit-steps details details:visible")
        assert "unique_indices(true)" in shown.inner_text()
        page.get_by_label("iree@3.9.0 (fixed)").check()
        assert "unique_indices(true)" not in shown.inner_text()
        step_and_flip(page.locator(".kit-steps"))  # the theme has its own use for arrow keys


def test_each_case_has_its_page(site, browser):
    folder = site / "data/cases"
    with local_page(browser) as page:
        index = page.evaluate(ARTICLE, (folder / "index.html").read_text())
        for case in kit.list_cases():
            assert f"{case.name}/index.html" in index["links"]
            article = page.evaluate(ARTICLE, (folder / case.name / "index.html").read_text())
            shown = " ".join(article["text"].split())
            facts = [case.title, case.symptom, case.cause, case.upstream_search, case.status]
            facts += [case.layer, case.guilty_pass, f"kit verify {case.name}"]
            assert not [fact for fact in facts if fact and " ".join(fact.split()) not in shown]
            assert [each.split()[1] for each in article["verdicts"]] == [*case.verdicts.values()]
            assert set(case.links.values()) <= set(article["links"])
            assert bool(case.notebook) == any("../notebooks/" in url for url in article["links"])


def test_a_cases_text_stays_text(site, browser):
    with local_page(browser) as page:
        for name, times in (("marked-up/index.html", 7), ("index.html", 1)):
            page.goto((site / "data/cases" / name).as_uri())
            assert page.locator("article").inner_text().count(MARKUP) == times
            assert not page.locator("#markup, a[href^='javascript']").count()


def test_a_folder_that_is_not_a_site_is_left_alone(tmp_path):
    (tmp_path / "mine.txt").write_text("mine")
    refused = build(tmp_path)
    assert refused.returncode == 2 and "Choose another" in refused.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["mine.txt"]

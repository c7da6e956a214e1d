"""Chromium, kept to this machine, and the check of the steps for the site and JupyterLab."""

import os
import shutil
from contextlib import contextmanager
from urllib.parse import urlsplit

from playwright.sync_api import sync_playwright

LAPTOP = {"width": 1280, "height": 800}
PHONE = {"width": 390, "height": 800}


@contextmanager
def chromium():
    path = os.environ.get("CHROMIUM") or shutil.which("chromium")
    assert path, "Chromium is not on PATH; install it, or set CHROMIUM"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@contextmanager
def local_page(browser, **options):
    """A page that refuses every request to another machine, and fails if it made one."""
    refused = []

    def refuse(route):
        refused.append(route.request.url)
        route.abort()

    with browser.new_context(**{"viewport": LAPTOP, **options}) as context:
        context.route(lambda url: urlsplit(url).hostname not in (None, "127.0.0.1"), refuse)
        yield context.new_page()
    assert not refused


def diff_columns(place):
    """In how many columns the first diff inside `place` is laid out, and how wide one is."""
    lines = place.locator(".kit-diff:visible").first.locator(".kit-old:visible, .kit-new:visible")
    boxes = lines.evaluate_all("lines => lines.map(line => line.getBoundingClientRect())")
    return len({round(box["x"]) for box in boxes}), min(box["width"] for box in boxes)


def step_and_flip(steps):
    """Visit every panel by keyboard. Only one may show, and it must be the chosen one."""
    passes, releases = (steps.locator(f".kit-{group} label") for group in ("pass", "release"))
    shown = steps.locator("details details:visible")
    seen = []
    for release in releases.all():
        release.locator("input").press("Space")
        passes.first.locator("input").press("Space")
        for step in passes.all():
            assert step.locator("input").is_checked()
            assert shown.count() == 1
            assert shown.locator("summary").text_content() == release.text_content()
            assert step.text_content().split(" ", 1)[1] in shown.inner_text()
            assert release.text_content().split()[0] in shown.inner_text()
            seen.append(shown.inner_text())
            steps.page.keyboard.press("ArrowRight")
    assert len(set(seen)) == passes.count() * releases.count() > 1

"""`kit lab`, driven in a real browser. nbval ignores widgets, so each notebook's are tried here."""

import os
import secrets
import socket
import subprocess
from contextlib import contextmanager
from urllib.parse import urlsplit

import nbformat
import pytest
from browsing import chromium, local_page, step_and_flip
from notebook_parts import ALL_NOTEBOOKS, code_for_widgets, stored_html
from playwright.sync_api import expect
from support import ADD, command, wait_until

import kit

PATIENCE = 240_000
KERNEL = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    """Opens a notebook of the given cells, or else the page that `kit lab` starts on."""
    folder = tmp_path_factory.mktemp("lab")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    address, token = f"http://127.0.0.1:{port}", secrets.token_hex()
    options = [
        "--no-browser",
        "--ip=127.0.0.1",
        f"--port={port}",
        f"--IdentityProvider.token={token}",
    ]
    options += ["--LabApp.news_url=", "--LabApp.extension_manager=readonly"]
    options += ["--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate"]
    kinds = ("CONFIG", "RUNTIME", "DATA")
    private = {f"JUPYTER_{kind}_DIR": str(folder / f".{kind}") for kind in kinds}
    server = subprocess.Popen(command("lab", folder, *options), env={**os.environ, **private})

    def listening():
        with socket.socket() as client:
            return client.connect_ex(("127.0.0.1", port)) == 0

    @contextmanager
    def opened(*cells):
        name = secrets.token_hex(4)
        notebook = nbformat.v4.new_notebook(cells=list(cells), metadata=KERNEL)
        nbformat.write(notebook, folder / f"{name}.ipynb")
        # A workspace of its own, or the last test's notebook would open too.
        path = f"/lab/workspaces/{name}/tree/{name}.ipynb" if cells else "/"
        with local_page(browser) as page:
            page.set_default_timeout(PATIENCE)
            page.goto(f"{address}{path}?token={token}")
            page.get_by_text("| Idle").wait_for()
            yield page
            for session in page.request.get(f"{address}/api/sessions?token={token}").json():
                page.request.delete(f"{address}/api/sessions/{session['id']}?token={token}")

    try:
        wait_until(listening)
        expect.set_options(timeout=PATIENCE)
        with chromium() as browser:
            yield opened
    finally:
        expect.set_options(timeout=None)
        server.terminate()
        server.wait(60)


def run_first_cell(page):
    page.locator(".jp-CodeCell .cm-content").first.click()
    page.keyboard.press("Control+Enter")
    expect(page.locator(".jp-InputPrompt").first).to_have_text("[1]:")
    assert not page.locator(
        "[data-mime-type$='stderr'], [data-mime-type$='error']"
    ).all_inner_texts()


@contextmanager
def answering(widget):
    """What is done inside must make the kernel draw something new, and report no failure."""
    drawn = widget.locator(".widget-html-content > :not([data-old], :has(progress))")
    drawn.evaluate_all("parts => parts.forEach(part => part.dataset.old = '')")
    yield
    expect(drawn.first).to_be_attached()
    expect(widget.locator("progress")).to_have_count(0)
    expect(widget.page.get_by_text("| Idle")).to_be_visible()
    assert not widget.locator("[role=alert]").all_inner_texts()


def choose_neighbour(menu):
    index = menu.evaluate("menu => menu.selectedIndex")
    menu.select_option(index=index - 1 if index else 1)
    return menu.evaluate("menu => menu.selectedOptions[0].text")


def try_explorer(widget):
    """Another release, and another value of each argument that the notebook varies."""
    headline = widget.locator(".widget-html-content div:has(> [data-verdict]):visible")
    menus = widget.locator(".widget-hbox:has-text('Release') select").all()
    with answering(widget):
        release = choose_neighbour(menus[0])
    expect(headline).to_contain_text(release)
    for menu in menus[4:]:
        with answering(widget):
            choose_neighbour(menu)
        expect(headline).to_contain_text(release)


def try_atlas(widget):
    rows = widget.locator("[data-case]")
    expect(rows).to_have_count(len(kit.list_cases()))
    with answering(widget):
        widget.get_by_label("Layer", exact=True).select_option(label="vm")
    expect(rows).to_have_count(sum(case.layer == "vm" for case in kit.list_cases()))
    widget.get_by_role("tab", name="Explore a case").click()
    case = kit.Case("vmvx-sub-fold")
    with answering(widget):
        widget.get_by_label("Case", exact=True).select_option(label=f"{case.name}: {case.title}")
    expect(widget.get_by_text("got 1.0, expected -1.0").last).to_be_visible()
    with answering(widget):
        widget.get_by_label("Release").select_option(label=case.fixed)
    expect(widget.locator("div:has(> [data-verdict]):visible")).to_contain_text("✓ ok")


def try_any_other(widget):
    with answering(widget):
        choose_neighbour(widget.locator("select:visible").first)


@pytest.mark.parametrize("path", ALL_NOTEBOOKS, ids=lambda path: path.stem)
def test_a_notebooks_widgets_respond(lab, path):
    source = code_for_widgets(path)
    assert source, "the notebook shows no widget"
    with lab(nbformat.v4.new_code_cell(source)) as page:
        run_first_cell(page)
        shown = page.locator(".jp-OutputArea-output > .jupyter-widgets")
        expect(shown).to_have_count(source.count("\ndisplay("))
        widgets = shown.filter(has=page.locator("select")).all()
        assert widgets
        for widget in widgets:
            if widget.get_by_role("tab", name="Lifetimes").count():
                try_atlas(widget)
            elif widget.get_by_role("tab", name="Error map").count():
                try_explorer(widget)
            else:
                try_any_other(widget)


def test_the_explorers_tabs_and_the_steps_work_live(lab):
    source = """import kit
case = kit.Case("vmvx-sub-fold")
bad, fixed = (kit.trace(case.program(), on, "vmvx") for on in (case.affected, case.fixed))
display(kit.explore(case), bad.steps("input", case.guilty_pass, fixed=fixed))"""
    with lab(nbformat.v4.new_code_cell(source)) as page:
        run_first_cell(page)
        verdict = page.locator(".jupyter-widgets [data-verdict]").first
        expect(verdict).to_have_text("✗ wrong")

        page.get_by_role("tab", name="Error map").click()
        expect(page.get_by_alt_text("Heat map of the errors in output 0")).to_be_visible()
        page.get_by_role("tab", name="Passes").click()
        expect(page.get_by_text("passes changed the IR")).to_be_visible()
        search = page.get_by_placeholder("Search by pass name")
        search.fill("drop-unused-calls")
        search.press("Enter")
        timeline = page.locator(".jupyter-widgets")
        expect(timeline.get_by_text("before iree-vm-drop-unused-calls")).to_be_visible()

        page.get_by_role("tab", name="Values").click()
        page.get_by_label("Backend").select_option(label="llvm-cpu")
        expect(verdict).to_have_text("✓ ok")
        page.locator(".kit-steps .kit-release label").last.click()
        expect(page.locator(".kit-steps details details:visible")).to_have_count(1)
        step_and_flip(page.locator(".kit-steps"))


def test_stored_steps_unfold_in_a_notebook_that_is_not_trusted(lab):
    cell = next(
        c for c in nbformat.read(ALL_NOTEBOOKS[0], 4).cells if "kit-steps" in stored_html(c)
    )
    # A cell that has been run brings the style sheet, which must leave the other alone.
    source = f"import kit\nkit.trace(kit.Program.from_mlir({ADD!r}), passes=['cse']).steps('input')"
    with lab(nbformat.v4.new_code_cell(source), cell) as page:
        run_first_cell(page)
        expect(page.locator(".kit-steps")).to_have_count(2)
        output = page.locator(".jp-OutputArea-output").last
        last = output.locator("details:has(details)").last
        last.locator("summary").first.click()
        affected, fixed = last.locator("details pre").all()
        assert affected.is_visible() and not fixed.is_visible()
        assert not output.locator("input:visible, label:visible").count()
        last.get_by_text("(fixed)").click()
        assert fixed.is_visible() and fixed.inner_text() != affected.inner_text()


def test_the_lab_starts_on_the_tour(lab):
    with lab() as page:
        assert urlsplit(page.url).path.endswith("/00-tour.ipynb")
        expect(page.get_by_role("heading", level=1)).to_contain_text("tour")

"""`kit lab`, driven in a real browser."""

import os
import secrets
import shutil
import socket
import subprocess

import nbformat
import pytest
from playwright.sync_api import expect, sync_playwright
from support import command, wait_until

CELL = 'import kit\nkit.explore(kit.Case("vmvx-sub-fold"))'
PATIENCE = 180_000


@pytest.fixture
def lab(tmp_path):
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(CELL)])
    notebook.metadata.kernelspec = {"name": "python3", "display_name": "Python 3"}
    nbformat.write(notebook, tmp_path / "try.ipynb")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    token = secrets.token_hex()
    options = [
        "--no-browser",
        "--ip=127.0.0.1",
        f"--port={port}",
        f"--IdentityProvider.token={token}",
    ]
    options += ["--LabApp.news_url=", "--LabApp.extension_manager=readonly"]
    options += ["--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate"]
    private = {f"JUPYTER_{kind}_DIR": str(tmp_path / f".{kind}") for kind in ("CONFIG", "RUNTIME")}
    server = subprocess.Popen(command("lab", tmp_path, *options), env={**os.environ, **private})

    def listening():
        with socket.socket() as client:
            return client.connect_ex(("127.0.0.1", port)) == 0

    try:
        wait_until(listening)
        yield f"http://127.0.0.1:{port}/lab/tree/try.ipynb?token={token}"
    finally:
        server.terminate()
        server.wait(60)


def test_flipping_the_backend_changes_the_verdict(lab, tmp_path):
    chromium = os.environ.get("CHROMIUM") or shutil.which("chromium")
    if not chromium:
        pytest.skip("Chromium is not on PATH; install it, or set CHROMIUM")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        page = browser.new_page(viewport={"width": 1280, "height": 1000})
        page.set_default_timeout(PATIENCE)
        page.goto(lab)
        page.get_by_text("| Idle").wait_for()
        page.locator(".jp-CodeCell .cm-content").first.click()
        page.keyboard.press("Control+Enter")
        verdict = page.locator(".jupyter-widgets [data-verdict]").first
        expect(verdict).to_have_text("✗ wrong", timeout=PATIENCE)

        page.get_by_role("tab", name="Error map").click()
        expect(page.get_by_alt_text("Heat map of the errors in output 0")).to_be_visible()
        page.screenshot(path=tmp_path / "errors.png")
        page.get_by_role("tab", name="Passes").click()
        expect(page.get_by_text("passes changed the IR")).to_be_visible(timeout=PATIENCE)
        search = page.get_by_placeholder("Search by pass name")
        search.fill("drop-unused-calls")
        search.press("Enter")
        expect(page.get_by_text("before iree-vm-drop-unused-calls")).to_be_visible(timeout=PATIENCE)
        page.screenshot(path=tmp_path / "passes.png")

        page.get_by_role("tab", name="Values").click()
        page.get_by_label("Backend").select_option(label="llvm-cpu")
        expect(verdict).to_have_text("✓ ok", timeout=PATIENCE)

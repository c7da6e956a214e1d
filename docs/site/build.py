"""Build the static site from the stored outputs. No notebook or compiler is run."""

import argparse
import shutil
import sys
import tempfile
from pathlib import Path

from layout import ROOT
from sources import gather
from sphinx.cmd.build import build_main

import kit
from kit.cases.case import cases_named

MARK = ".kit-site"  # only a folder that has it is ever replaced


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/site", description=__doc__)
    parser.add_argument("output", nargs="?", type=Path, default=ROOT / "build" / "site")
    parser.add_argument(
        "--case",
        "--cases",
        action="append",
        default=[],
        metavar="FOLDER",
        help="add a case of your own, or a folder of them",
    )
    options = parser.parse_args()
    output: Path = options.output
    if _holds_something_else(output):
        parser.error(f"{output} holds something other than a site. Choose another folder.")
    try:
        # A case of one's own replaces the kit's of the same name.
        cases = {case.name: case for case in (*kit.list_cases(), *cases_named(options.case))}
        status = build(list(cases.values()), output)
    except kit.KitError as error:
        parser.error(str(error))
    if status == 0:
        print(f"Open {output / 'index.html'}")
    return status


def build(cases: list[kit.Case], output: Path) -> int:
    """Return Sphinx's exit status. `output` is touched only if that is 0."""
    with tempfile.TemporaryDirectory() as scratch:
        source, built = Path(scratch, "source"), Path(scratch, "html")
        pages = gather(cases, source, built)
        settings = ["--conf-dir", str(Path(__file__).parent)]
        settings += ["--define", f"include_patterns={','.join(map(str, pages))}"]
        settings += ["--doctree-dir", f"{scratch}/doctrees", "--fail-on-warning", "--quiet"]
        if status := build_main([*settings, str(source), str(built)]):
            return status
        # Replaced whole, so that no page outlives its source.
        if output.exists():
            shutil.rmtree(output)
        (built / MARK).touch()
        shutil.copytree(built, output)
    return 0


def _holds_something_else(output: Path) -> bool:
    if not output.exists() or (output / MARK).exists():
        return False
    return output.is_file() or any(output.iterdir())


if __name__ == "__main__":
    sys.exit(main())

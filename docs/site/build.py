"""Build the static site from the stored outputs. No notebook or compiler is run."""

import argparse
import shutil
import sys
import tempfile
from pathlib import Path

from sources import ROOT, gather
from sphinx.cmd.build import build_main

import kit

MARK = ".kit-site"  # only a folder that has it is ever replaced


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/site", description=__doc__)
    parser.add_argument("output", nargs="?", type=Path, default=ROOT / "build" / "site")
    parser.add_argument(
        "--case", action="append", default=[], metavar="FOLDER", help="add a case of your own"
    )
    options = parser.parse_args()
    output: Path = options.output
    if (
        output.exists()
        and not (output / MARK).exists()
        and (output.is_file() or any(output.iterdir()))
    ):
        parser.error(f"{output} holds something other than a site. Choose another folder.")
    try:
        cases = {case.name: case for case in (*kit.list_cases(), *map(kit.Case, options.case))}
    except kit.KitError as error:
        parser.error(str(error))
    with tempfile.TemporaryDirectory() as scratch:
        source, built = Path(scratch, "source"), Path(scratch, "html")
        pages = ",".join(map(str, gather(source, list(cases.values()))))
        settings = [
            "--conf-dir",
            str(Path(__file__).parent),
            "--define",
            f"include_patterns={pages}",
        ]
        settings += ["--doctree-dir", f"{scratch}/doctrees", "--fail-on-warning", "--quiet"]
        if status := build_main([*settings, str(source), str(built)]):
            return status
        # Replaced whole, so that no page outlives its source.
        if output.exists():
            shutil.rmtree(output)
        (built / MARK).touch()
        shutil.copytree(built, output)
    print(f"Open {output / 'index.html'}")
    return 0


if __name__ == "__main__":
    sys.exit(main())

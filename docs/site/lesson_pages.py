"""A lesson's page, and the copy of it that readers download."""

import base64
import json
import mimetypes
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

import nbformat
from fences import raw_html

from kit.cases.case import Case
from kit.core.errors import KitError
from kit.formats.script import PYTHON
from kit.views.highlight import highlight
from kit.views.markup import block, case_name, folded, panel, text

APPENDIX = "appendix"  # the package, beside the lessons, of their drawing and text-picking code
_APPENDIX_IMPORT = re.compile(rf"^from {APPENDIX}\.(\w+) import (?:\([^)]*\)|.*)\n?", re.M)
_IMAGE = re.compile(r"(?P<label>!\[[^\]]*\])\((?P<path>[\w./-]+)\)")
_TITLE = re.compile(r"^# .*$", re.M)


def write_lesson(file: Path, taught: Sequence[Case], page: Path, download: Path) -> None:
    """`taught` are the cases whose lesson this is."""
    notebook = _read(file)
    # A notebook that was never run does not say how to highlight its code.
    notebook.metadata.language_info = {"name": "python", "pygments_lexer": "ipython3"}
    _describe_plots(notebook)
    beside_its_case = any(case.folder == file.parent for case in taught)
    _put_under_title(notebook, file, _header(download.name, taught, beside_its_case))
    notebook.cells += [_listing(module) for module in _appendices(notebook, file.parent)]
    nbformat.write(notebook, page)
    download.parent.mkdir(parents=True, exist_ok=True)
    content = nbformat.writes(_self_contained(_read(file), file.parent))
    download.write_text(content)
    # See static/download.js.
    script = f"kitSave({json.dumps(download.name)}, {json.dumps(content)});"
    download.with_name(f"{download.name}.js").write_text(script)


def _read(file: Path) -> Any:
    try:
        return nbformat.read(file, as_version=4)
    except (ValueError, nbformat.ValidationError) as error:
        raise KitError(f"{file} is not a notebook ({error}). Save it again.") from error


def _header(download: str, taught: Sequence[Case], beside_its_case: bool) -> str:
    parts = [f'<a download href="{text(quote(download))}">Download this notebook</a>']
    if beside_its_case:
        parts[0] += ", and keep it with the case's files"
    if taught:
        label = "The case" if len(taught) == 1 else "The cases"
        parts.append(f"{label}: {', '.join(case_name(case.name) for case in taught)}")
    return f'<p class="kit-lesson-links">{" · ".join(parts)}</p>'


def _put_under_title(notebook: Any, file: Path, header: str) -> None:
    for cell in notebook.cells:
        if cell.cell_type == "markdown" and (title := _TITLE.search(cell.source)):
            before, after = cell.source[: title.end()], cell.source[title.end() :]
            cell.source = f"{before}\n\n{header}\n\n{after}"
            return
    raise KitError(f"{file} has no title. Start it with a Markdown heading, as in `# Title`.")


def _describe_plots(notebook: Any) -> None:
    """MyST-NB takes alt text from the cell, and without any it would give the image's path."""
    heading = "this notebook"
    for cell in notebook.cells:
        if cell.cell_type == "markdown":
            heading = [heading, *re.findall(r"^#+ (.*)", cell.source, re.M)][-1]
        for output in cell.get("outputs", ()):
            if any(kind.startswith("image/") for kind in output.get("data", ())):
                alt = output.metadata.get("image/png", {}).get("alt", f"A plot for: {heading}")
                image = cell.metadata.setdefault("mystnb", {}).setdefault("image", {})
                image.setdefault("alt", alt)


def _self_contained(notebook: Any, folder: Path) -> Any:
    """The notebook with its drawings and its appendix inside it, so that it runs anywhere."""
    appendices = [_folded_cell(module) for module in _appendices(notebook, folder)]
    for cell in notebook.cells:
        if cell.cell_type == "markdown":
            cell.source = _IMAGE.sub(lambda image: _embedded(image, folder), cell.source)
        elif appendices:
            cell.source = _APPENDIX_IMPORT.sub("", cell.source).lstrip("\n")
    if appendices:
        first_code = [cell.cell_type for cell in notebook.cells].index("code")
        notebook.cells[first_code:first_code] = appendices
    return notebook


def _appendices(notebook: Any, folder: Path) -> list[Path]:
    code = "\n".join(cell.source for cell in notebook.cells if cell.cell_type == "code")
    files = (folder / APPENDIX / f"{name}.py" for name in _APPENDIX_IMPORT.findall(code))
    return [file for file in dict.fromkeys(files) if file.is_file()]


def _listing(module: Path) -> Any:
    source = block(highlight(module.read_text().rstrip(), PYTHON))
    markup = panel(folded(f"{APPENDIX}/{module.name}", source))
    return nbformat.v4.new_markdown_cell(f"## Appendix\n\n{raw_html(markup)}")


def _embedded(image: re.Match[str], folder: Path) -> str:
    path = (folder / image["path"]).resolve()
    if not (path.is_file() and path.is_relative_to(folder.resolve())):
        return image[0]
    data = base64.b64encode(path.read_bytes()).decode()
    return f"{image['label']}(data:{mimetypes.guess_type(path)[0]};base64,{data})"


def _folded_cell(module: Path) -> Any:
    source = module.read_text().rstrip()
    return nbformat.v4.new_code_cell(source, metadata={"jupyter": {"source_hidden": True}})

"""The files of a triage folder."""

import contextlib
import re
import tomllib
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import tomli_w

from kit.analysis.reduce.saving import VALUE_FILE, with_values_of
from kit.cases.case import CASE_FILE
from kit.cases.ratios import measured_keys
from kit.compilers.registry import compiler_of, release_of, select_one
from kit.core import saved_files
from kit.core.errors import Verdict
from kit.core.values.arrays import npy_bytes
from kit.execution.fingerprints import files_named
from kit.reports.findings import Findings
from kit.reports.markdown import report
from kit.reports.measuring_script import measuring_script
from kit.reports.privacy import Scrubber
from kit.reports.script import repro_script

NOTEBOOK, SCRIPT, REPORT = "triage.ipynb", "repro.sh", "report.md"
OWN_BUILD = "build"  # a reader links their own build in under this name
_IN_RUN_LINES = ("mode", "passes")
_KITS_NAME = re.compile(
    r"(?:model|regression_\w+|test_regression)\.\w+"
    r"|(?:input|expected|bounds|converted|output)_\d+\.\w+"
)


class TriageFolder:
    def __init__(self, path: Path, findings: Findings) -> None:
        self._path, self._findings = path, findings
        toolchain, options = findings.setup.toolchain, findings.setup.options
        self._compiler = compiler_of(toolchain)
        self._named_files = _names_in_folder(files_named([*options.flags, *options.passes]))
        self._release = None if toolchain.version else release_of(toolchain)
        renames = dict(self._named_files)
        if toolchain.folder:
            renames[str(toolchain.folder)] = f"./{OWN_BUILD}"
        if self._release:
            renames[str(toolchain)] = str(self._release)
        good = select_one(options.good) if options.good else None
        if good and not good.version and (release := release_of(good)):
            renames[str(good)] = str(release)
        self._scrub = Scrubber(renames)

    def write(self) -> None:
        """Replace an earlier triage's files, and leave whatever else the user keeps there."""
        files = self._files()
        earlier_values = _values_listed_in(self._path / CASE_FILE)
        saved_files.write(self._path, files)
        (self._path / SCRIPT).chmod(0o755)
        stale = [path for path in self._path.iterdir() if path.name not in files]
        saved_files.remove_own(path for path in stale if _KITS_NAME.fullmatch(path.name))
        for name in earlier_values - files.keys():
            (self._path / name).unlink(missing_ok=True)

    def execute(self) -> None:
        from kit.reports.execute import execute_notebook  # Jupyter is slow to import

        with self._build_linked():
            execute_notebook(self._path / NOTEBOOK, self._scrubbed)

    def _files(self) -> dict[str, bytes]:
        findings = self._findings
        outcome, program = findings.reduction.outcome, findings.reduction.program
        if program.handler.is_text(program.source):
            program = replace(program, source=self._scrub(program.source.decode()).encode())
        answers = self._compiler.report_answers(self._release or findings.setup.toolchain)
        texts = {
            SCRIPT: self._scrub(self._script()),
            REPORT: self._scrub(report(self._compiler.report_headings, findings, answers)),
            **{test.filename: self._scrub(test.text) for test in findings.tests},
            CASE_FILE: tomli_w.dumps(self._scrubbed(self._case())),
        }
        return {
            **with_values_of(program, outcome).files(),
            **{f"bounds_{i}.npy": npy_bytes(bounds) for i, bounds in enumerate(outcome.bounds)},
            **outcome.attachments,
            **{name: Path(source).read_bytes() for source, name in self._named_files.items()},
            NOTEBOOK: Path(__file__).with_name(NOTEBOOK).read_bytes(),
            **{name: text.encode() for name, text in texts.items()},
        }

    def _script(self) -> str:
        outcome, options = self._findings.reduction.outcome, self._findings.setup.options
        requirements = self._compiler.requirements(self._release) if self._release else ()
        found = outcome.measurement
        if not found or not found.baseline:
            return repro_script(outcome, options, requirements)
        good = release_of(select_one(found.baseline.toolchain))
        of_good = found.baseline.requirements or (self._compiler.requirements(good) if good else ())
        return measuring_script(found, options.factor, of_good, found.requirements or requirements)

    def _case(self) -> dict[str, Any]:
        reduction, bisection = self._findings.reduction, self._findings.bisection
        outcome, program, blame = reduction.outcome, reduction.program, self._findings.blame
        table = {
            "source": program.filename,
            "function": program.function,
            "parameters": [file.spelled() for file in program.parameters],
            "lit": bool(program.output_test or program.is_split),
            "inputs": [f"input_{index}.npy" for index in range(len(outcome.inputs))],
            "expected": [f"expected_{index}.npy" for index in range(len(outcome.expected))],
        }
        probes = bisection.probes if bisection else [outcome]
        verdicts = {o.toolchain: str(o.verdict) for o in probes if o.verdict != Verdict.UNTESTED}
        detail = f": {outcome.signature}" if outcome.signature else ""
        case = {
            **measured_keys(probes),
            "title": f"{outcome.verdict} on {outcome.backend}{detail}",
            "cause": blame and repr(blame),
            "affected": outcome.toolchain,
            "fixed": bisection and bisection.fixed_in,
            "signatures": [outcome.signature] if outcome.signature else None,
            "guilty_pass": blame and blame.proved_pass,
            "rewrite": blame and blame.proved_pass and blame.rewrite,
            "notebook": NOTEBOOK,
            "program": {key: value for key, value in table.items() if value},
            "config": {
                k: v
                for k, v in reduction.options.items()
                if not table["lit"] or k not in _IN_RUN_LINES
            },
            "verdicts": verdicts or {outcome.toolchain: str(outcome.verdict)},
        }
        return {key: value for key, value in case.items() if value}

    def _scrubbed(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {
                self._scrub(key): item if key == "image/png" else self._scrubbed(item)
                for key, item in value.items()
            }
        if isinstance(value, list):
            return [self._scrubbed(item) for item in value]
        return self._scrub(value) if isinstance(value, str) else value

    @contextlib.contextmanager
    def _build_linked(self) -> Iterator[None]:
        build, link = self._findings.setup.toolchain.folder, self._path / OWN_BUILD
        if not build or link.exists() or link.is_symlink():
            yield
            return
        link.symlink_to(build)
        try:
            yield
        finally:
            link.unlink(missing_ok=True)


def _names_in_folder(paths: list[str]) -> dict[str, str]:
    """For each file, a name that no other file of the folder has."""
    names: dict[str, str] = {}
    for path in paths:
        name = Path(path).name
        while name in (
            *names.values(),
            NOTEBOOK,
            SCRIPT,
            REPORT,
            CASE_FILE,
        ) or _KITS_NAME.fullmatch(name):
            name = f"other-{name}"
        names[path] = name
    return names


def _values_listed_in(case_file: Path) -> set[str]:
    """The value files of an earlier triage, as its own record names them."""
    try:
        case = tomllib.loads(case_file.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError):
        return set()
    program = case.get("program", {}) if case.get("notebook") == NOTEBOOK else {}
    listed = map(str, [*program.get("inputs", ()), *program.get("expected", ())])
    return set(filter(VALUE_FILE.fullmatch, listed))

"""Write the files of a triage folder."""

import contextlib
import os
import shutil
from collections.abc import Iterator
from dataclasses import dataclass, replace
from importlib import metadata
from pathlib import Path
from typing import Any

import tomli_w

from kit.analysis.bisect.good import Setup
from kit.analysis.bisect.search import Bisection
from kit.analysis.blame.search import Blame
from kit.analysis.check.compile import Executable
from kit.analysis.reduce.result import Reduction
from kit.analysis.reduce.saving import save_reproducer
from kit.cases.case import CASE_FILE
from kit.cases.schema import FORMAT
from kit.compilers.registry import FAMILIES, select_one
from kit.core.errors import Failure, Verdict
from kit.core.files import MLIR_BYTECODE
from kit.core.toolchain import Toolchain
from kit.reports.execute import execute_notebook
from kit.reports.markdown import report
from kit.reports.privacy import Scrubber
from kit.reports.script import repro_script

NOTEBOOK = "triage.ipynb"


@dataclass
class TriageFolder:
    path: Path
    bad: Setup
    reduction: Reduction
    bisection: Bisection
    blame: Blame

    def __post_init__(self) -> None:
        self._family = FAMILIES[self.bad.toolchain.compiler]
        values = (flag.partition("=")[2] for flag in self.bad.config.flags)
        self._flag_files = {value: Path(value).name for value in values if os.path.isfile(value)}
        # A reader links their own build in under this name.
        self._build = self.bad.toolchain.folder
        renames = {str(self._build): "./build"} if self._build else {}
        self._installed = _installed_release(self.bad.toolchain, self._family.package)
        renames |= {str(self.bad.toolchain): str(self._installed)} if self._installed else {}
        self._scrub = Scrubber({**self._flag_files, **renames})

    def write(self) -> None:
        outcome, program = self.reduction.outcome, self.reduction.program
        if program.format != "onnx" and not program.source.startswith(MLIR_BYTECODE):
            program = replace(program, source=self._scrub(program.text).encode())
        save_reproducer(program, outcome, self.path / program._filename)
        self._copy_other_inputs()
        needs = self._family.requirements(self._installed) if self._installed else ()
        texts = {
            "repro.sh": repro_script(outcome, self.bad.config, needs),
            "report.md": report(
                self._family.report_headings, self.reduction, self.bisection, self.blame
            ),
        }
        for name, text in texts.items():
            (self.path / name).write_text(self._scrub(text))
        (self.path / "repro.sh").chmod(0o755)
        (self.path / CASE_FILE).write_text(tomli_w.dumps(self._scrubbed(self._case())))
        shutil.copyfile(Path(__file__).with_name(NOTEBOOK), self.path / NOTEBOOK)

    def execute(self) -> None:
        with self._build_linked():
            execute_notebook(self.path / NOTEBOOK, self._scrubbed)

    def _case(self) -> dict[str, Any]:
        outcome, program = self.reduction.outcome, self.reduction.program
        table = {
            "source": program._filename,
            "function": program.function,
            **{
                key: [f"{stem}_{i}.npy" for i in range(len(list(self.path.glob(f"{stem}_*.npy"))))]
                or None
                for key, stem in (("inputs", "input"), ("expected", "expected"))
            },
        }
        measured = (o for o in self.bisection.probes if o.verdict != Verdict.UNTESTED)
        case = {
            "format": FORMAT,
            "title": f"{outcome.verdict} on {outcome.backend}: {outcome.signature}",
            "cause": repr(self.blame),
            "affected": outcome.toolchain,
            "fixed": self.bisection.fixed_in,
            "guilty_pass": self.blame.pass_name,
            "notebook": NOTEBOOK,
            "program": {key: value for key, value in table.items() if value},
            "config": self.reduction.options,
            "verdicts": {probe.toolchain: str(probe.verdict) for probe in measured},
        }
        return {key: value for key, value in case.items() if value}

    def _copy_other_inputs(self) -> None:
        """Files that flags name, and inputs that the runtime takes in another form than .npy."""
        for source, name in self._flag_files.items():
            shutil.copyfile(source, self.path / name)
        outcome = self.reduction.outcome
        commands = " ".join(outcome.commands)
        if outcome.runs and (".bin" in commands or "converted_" in commands):
            module = Executable(self.reduction.program, self.bad.toolchain, self.bad.config)
            with contextlib.suppress(Failure):
                module._run(outcome.inputs)
            for pattern in ("input_*.bin", "converted_*"):
                for file in module._job.folder.glob(pattern):
                    shutil.copyfile(file, self.path / file.name)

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
        if self._build:
            (self.path / "build").symlink_to(self._build)
        try:
            yield
        finally:
            (self.path / "build").unlink(missing_ok=True)


def _installed_release(toolchain: Toolchain, package: str) -> Toolchain | None:
    """The release that a `local` toolchain is, since that name means another one elsewhere."""
    if toolchain.version or toolchain.folder:
        return None
    try:
        return select_one(f"{toolchain.compiler}@{metadata.version(package)}")
    except metadata.PackageNotFoundError:
        return None

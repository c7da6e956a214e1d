"""Match what a tool printed against the CHECK lines in a lit test."""

import re
import sys
from pathlib import Path

from kit.core.errors import Failure, Untested, Verdict
from kit.core.lit import MISMATCH, PRINTED
from kit.core.program import Program
from kit.execution.job import Job

REFERENCE = "its CHECK lines"
_COMPLAINT = re.compile(r"^\S*?:(\d+): error: (.*)", re.M)
_CANNOT_READ = re.compile(r"Traceback \(|Error parsing|no check strings found", re.I)
LINE_CHARACTERS = 120


def require_match(program: Program, printed: str, job: Job) -> None:
    assert program.output_test
    if (arguments := program.output_test.arguments) is None:
        return
    patterns, output = job.folder / "checks.txt", job.folder / PRINTED
    patterns.write_bytes(program.source)
    output.write_text(printed)
    flags: list[str | Path] = [*arguments, "--input-file", output]
    finished = job.execute("FileCheck", [sys.executable, "-P", "-m", "filecheck", *flags, patterns])
    job.record(["filecheck", *arguments, "--input-file", output, program.filename])
    if finished.ok:
        return
    said = finished.stdout + finished.stderr
    job.add_to_log(said)
    if _CANNOT_READ.search(said) or not (complaint := _COMPLAINT.search(said)):
        cause = said.strip().rpartition("\n")[2]
        raise Untested(f"the filecheck package cannot read the test's CHECK lines: {cause}")
    job.note(
        "the CHECK lines were matched by the filecheck package, which now and then refuses what "
        "the real FileCheck accepts; if the test fails on every release, doubt the match"
    )
    line = program.text.split("\n")[int(complaint[1]) - 1].strip("/ \t")[:LINE_CHARACTERS]
    raise Failure(Verdict.WRONG, f"the output does not match line {complaint[1]}: {line}", MISMATCH)

"""Turn a triage folder into a complete case: all text, and measured on every release."""

import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import tomli_w

from kit.analysis.blame.result import Method
from kit.analysis.blame.search import blame
from kit.analysis.check.check import check
from kit.analysis.sweep import sweep
from kit.cases.case import CASE_FILE, Case, list_cases
from kit.cases.ratios import measured_keys
from kit.cases.schema import FIRST_FORMAT, FORMAT, CaseFile, read_case_file
from kit.cases.summary import LAYERS, Summary
from kit.cases.text_values import as_literal
from kit.cases.wording import failure_in_words, program_in_words
from kit.compilers.registry import select, select_one
from kit.core import scratch
from kit.core.errors import KitError, Verdict
from kit.core.outcome import Outcome
from kit.core.predicate import got_past
from kit.core.values.arrays import Arrays, npy_bytes
from kit.execution.fingerprints import files_named


def case_from_triage(triage: Case, folder: Path, given: Mapping[str, Any]) -> Case:
    """Write the case to `folder`. `given` has keys of `case.toml`, which replace those found."""
    triage.require_sendable()
    file = read_case_file(triage.folder / CASE_FILE)
    if file.variants:
        raise KitError(f"{triage.folder} has variants, so it is no triage folder. Copy it instead.")
    if given.get("layer") not in (None, *LAYERS):
        raise KitError(f"{given['layer']!r} is not a layer. Use one of: {', '.join(LAYERS)}.")
    _require_empty(folder)
    failure = _failure_on_a_release(triage)
    # Built beside its place and then moved, so that a failure leaves no half of a case.
    with scratch.folder(folder.absolute().parent) as staging:
        staged = Path(staging, "case")
        staged.mkdir()
        record = {
            "format": FORMAT if file.config.metric else FIRST_FORMAT,
            "title": triage.title,
            "program": _write_program(triage, file, failure, staged),
            "config": file.config.as_keywords(),
            "verdicts": {failure.toolchain: str(failure.verdict)},
        }
        _write_record(record, staged)
        # From here on the text is measured, since that is what the case will hold.
        record |= _measured(Case(staged), failure)
        record |= _written_by_hand(file)
        record |= {key: value for key, value in given.items() if value}
        _write_record(record, staged)
        _require_empty(folder)
        shutil.copytree(staged, folder, dirs_exist_ok=True)
    return Case(folder.absolute())


def _written_by_hand(file: CaseFile) -> dict[str, Any]:
    """What someone may have added to the triage folder's `case.toml`."""
    keys = {
        "symptom",
        "cause",
        "layer",
        "links",
        "upstream_search",
        "needs",
        "log_has",
        "workaround",
    }
    if file.symptom:  # triage writes none, so the title too is likely to be theirs
        keys.add("title")
    return file.model_dump(mode="json", include=keys, exclude_defaults=True)


def _require_empty(folder: Path) -> None:
    try:
        folder.absolute().parent.mkdir(parents=True, exist_ok=True)
        taken = folder.exists() and any(folder.iterdir())
    except OSError as error:
        raise KitError(f"Cannot write to {folder}: {error.strerror}. Choose another.") from error
    if taken:
        raise KitError(f"{folder} is not empty. Name a new folder for the case.")


def _failure_on_a_release(triage: Case) -> Outcome:
    """The bug on the affected release or, if that was someone's own build, on the newest."""
    releases = [name for name in Summary.of(triage).releases if select_one(name).version]
    if not releases:
        raise KitError(
            f"No release in {triage.folder / CASE_FILE} has this failure, and a case needs one. "
            "Keep the triage folder: `kit verify` and `kit lesson` take it as it is."
        )
    on = triage.affected if triage.affected in releases else releases[-1]
    outcome = check(triage.program(on), on, **triage.options(on))
    if not outcome.verdict.failed or outcome.verdict != triage.verdicts[on]:
        raise KitError(
            f"The recorded failure does not show here: {outcome!r}. "
            f"Find out why with `kit verify {triage.folder}`."
        )
    return outcome


def _write_program(triage: Case, file: CaseFile, failure: Outcome, folder: Path) -> dict[str, Any]:
    """Write the program's files, and return its table. What cannot be text stays binary."""
    table = file.program.model_dump(exclude_defaults=True)
    program = triage.program()
    if text := program.handler.exact_text(program.source):
        table["source"] = f"model{program.handler.text_suffix}"
        (folder / table["source"]).write_text(text, encoding="utf-8")
    else:
        table["source"] = triage.source().name
        shutil.copyfile(triage.source(), folder / table["source"])
    # A failure to compile has no arrays, so those of the folder are kept for the fixed releases.
    typed = failure if failure.inputs or failure.expected else _first_run(triage)
    for key, stem in (("inputs", "input"), ("expected", "expected")):
        if key in table:
            arrays = getattr(typed, key, None) or getattr(program, key)
            table[key] = _stored(arrays, stem, folder)
    for weights in program.parameters:
        (folder / weights.name).write_bytes(weights.data)
    options = triage.options()
    for path in map(Path, files_named([*options.get("flags", ()), *options.get("passes", ())])):
        if path.parent == triage.folder:
            shutil.copyfile(path, folder / path.name)
    return table


def _first_run(triage: Case) -> Outcome | None:
    """The fixed release's outcome, whose arrays have the types that a .npy file cannot name."""
    if not triage.fixed:
        return None
    return check(triage.program(), triage.fixed, **triage.options())


def _stored(arrays: Arrays, stem: str, folder: Path) -> list[Any]:
    entries = []
    for index, array in enumerate(arrays):
        entry = as_literal(array) if hasattr(array, "dtype") else array
        if entry is None:
            entry = f"{stem}_{index}.npy"
            (folder / entry).write_bytes(npy_bytes(array))
        entries.append(entry)
    return entries


def _measured(draft: Case, failure: Outcome) -> dict[str, Any]:
    """The keys of `case.toml` that come from checking every release, and from blame."""
    program, options, on = draft.program(), draft.options(), failure.toolchain
    releases = sorted(select([select_one(on).compiler, on]), key=lambda release: release.order)
    outcomes = list(sweep(program, map(str, releases), cache=False, **options))
    place = [outcome.toolchain for outcome in outcomes].index(on)
    again = outcomes[place]
    if (again.verdict, again.signature) != (failure.verdict, failure.signature):
        raise KitError(
            f"Measured again, the failure changed from {failure!r} to {again!r}. "
            "If it is a race, raise `repeat` in the triage folder's case.toml."
        )
    blamed = blame(program, on, where=False, **options)
    guilty_pass = blamed.proved_pass
    what = f"{program_in_words(program.op_names)} {failure_in_words(failure.verdict)}"
    return {
        **measured_keys(outcomes),
        "title": f"A {what}",
        "symptom": f"On {failure.backend}, a {what}: {again.message.rstrip('.:')}.",
        "cause": blamed.summary,
        "layer": "front-end" if blamed.method == Method.FRONT_END else _layer_of(guilty_pass),
        "affected": on,
        "fixed": next(
            (o.toolchain for o in outcomes[place:] if got_past(failure.stage, o.verdict, o.stage)),
            None,
        ),
        "message": _steady_message(failure, again),
        "signatures": _signatures(outcomes, failure.verdict),
        "guilty_pass": guilty_pass,
        "rewrite": guilty_pass and blamed.rewrite,
        "verdicts": {outcome.toolchain: str(outcome.verdict) for outcome in outcomes},
    }


def _signatures(outcomes: list[Outcome], failure: Verdict) -> list[str]:
    return list(
        dict.fromkeys(o.signature for o in outcomes if o.verdict == failure and o.signature)
    )


def _steady_message(first: Outcome, second: Outcome) -> str | None:
    """The message, if two runs agree on it, without values whose last digits depend on the CPU."""
    if first.message != second.message or first.measurement:
        return None
    if first.verdict == Verdict.WRONG:
        return first.message.partition(";")[0]
    return first.message


def _layer_of(guilty_pass: str | None) -> str | None:
    """The layer that the kit's cases give to this pass, if they agree."""
    layers = {case.layer for case in list_cases() if case.guilty_pass == guilty_pass}
    return layers.pop() if guilty_pass and len(layers) == 1 else None


def _write_record(record: Mapping[str, Any], folder: Path) -> None:
    ordered = {key: record[key] for key in CaseFile.model_fields if record.get(key)}
    (folder / CASE_FILE).write_text(tomli_w.dumps(ordered), encoding="utf-8")

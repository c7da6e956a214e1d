"""What a result depends on, and keeping outcomes in the cache."""

from dataclasses import replace

import numpy as np

from kit.analysis.check.reference_setup import reference_setup
from kit.compilers.protocol import Build
from kit.compilers.registry import open_build, select_one
from kit.core.errors import Reason, Verdict
from kit.core.outcome import ARRAY_FIELDS, Outcome
from kit.core.program import Program
from kit.core.setup import Setup
from kit.execution import cache
from kit.execution.fingerprints import files_quoted_in, files_read_by, fingerprint

SEARCHED_SOURCE_BYTES = 1024**2  # for the names of files; a larger source is mostly weights
_ATTACHMENTS = "attachments"


def key_for(kind: str, program: Program, setup: Setup, build: Build) -> str | None:
    """None if the cache is off, or the flags are there for files that a cached result lacks."""
    options = setup.options
    if not setup.cache or any("dump" in flag.partition("=")[0] for flag in options.flags):
        return None
    identities = [build.identity(options)]
    files = files_read_by([*options.flags, *options.passes])
    if options.finisher:
        identities.append(open_build(select_one(options.finisher)).identity(options))
    if program.reference:
        trusted = reference_setup(program.reference, setup)
        identities.append(open_build(trusted.toolchain).identity(trusted.options))
        files += files_read_by(trusted.options.flags)
    if program.handler.is_text(program.source):
        files += files_quoted_in(program.source[:SEARCHED_SOURCE_BYTES])
    request = (str(setup.toolchain), options, setup.notes)
    return cache.key_for(kind, program.digest, request, identities, fingerprint(files))


def save_outcome(key: str, outcome: Outcome) -> None:
    """Unless it depends on the moment or the machine, and not on the compiler."""
    is_passing = outcome.verdict in (Verdict.UNTESTED, Verdict.TIMEOUT)
    if is_passing or outcome.reason == Reason.CANNOT_RUN:
        return
    record = {name: value for name, value in vars(outcome).items() if name not in ARRAY_FIELDS}
    record[_ATTACHMENTS] = list(outcome.attachments)
    arrays = {name: getattr(outcome, name) for name in ARRAY_FIELDS}
    arrays[_ATTACHMENTS] = [np.frombuffer(data, np.uint8) for data in outcome.attachments.values()]
    cache.save(key, record, arrays)


def load_outcome(key: str) -> Outcome | None:
    if not (entry := cache.load(key)):
        return None
    record, arrays = entry
    contents = (array.tobytes() for array in arrays.pop(_ATTACHMENTS, ()))
    stored = Outcome(**{**record, **arrays})
    return replace(
        stored,
        verdict=Verdict(stored.verdict),
        reason=Reason(stored.reason) if stored.reason else None,
        notes=tuple(stored.notes),
        commands=tuple(stored.commands),
        requirements=tuple(stored.requirements),
        attachments=dict(zip(stored.attachments, contents, strict=True)),
        known=(),
        cached=True,
    )

"""What a result depends on, and keeping outcomes in the cache."""

import resource
from dataclasses import replace

import numpy as np

from kit.analysis.check.reference_setup import reference_setup
from kit.compilers.protocol import Build
from kit.compilers.registry import open_build, select_one
from kit.core.errors import Verdict
from kit.core.outcome import ARRAY_FIELDS, Outcome
from kit.core.program import Program
from kit.core.setup import Setup
from kit.execution import cache
from kit.execution.fingerprints import files_quoted_in, files_read_by, fingerprint

SEARCHED_SOURCE_BYTES = 1024**2  # for the names of files; a larger source is mostly weights
_ATTACHMENTS = "attachments"


def key_for(kind: str, program: Program, setup: Setup, build: Build) -> str | None:
    """Return the cache's key for this work.

    None if the cache is off, or the flags are there for files that a cached result lacks.
    """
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


def outcome_key(program: Program, setup: Setup, build: Build) -> str | None:
    """Return a key that is the same for any `repeat`, and with the cache off too.

    So a failure that more runs brought out takes the place of a lucky `ok`.
    """
    once = replace(setup.with_options(repeat=1), cache=True)
    address_space = resource.getrlimit(resource.RLIMIT_AS)[0]  # under one, any crash may be its
    return key_for(f"outcome {address_space}", program, once, build)


def save_outcome(key: str, outcome: Outcome, setup: Setup) -> None:
    """Keep an outcome, unless it depends on the moment or on what this machine has installed."""
    if outcome.verdict in (Verdict.UNTESTED, Verdict.TIMEOUT) or outcome.reason:
        return
    if not setup.cache and not outcome.failed_at_run_time:
        return
    stored = load_outcome(key, repeat=1)
    if (stored and stored.verdict.failed) or not (stored or setup.cache):
        return
    record = {name: value for name, value in vars(outcome).items() if name not in ARRAY_FIELDS}
    record[_ATTACHMENTS] = list(outcome.attachments)
    arrays = {name: getattr(outcome, name) for name in ARRAY_FIELDS}
    arrays[_ATTACHMENTS] = [np.frombuffer(data, np.uint8) for data in outcome.attachments.values()]
    cache.save(key, record, arrays)


def load_outcome(key: str, repeat: int) -> Outcome | None:
    """Return the stored outcome, unless it is a pass of fewer runs than `repeat`."""
    if not (entry := cache.load(key)):
        return None
    record, arrays = entry
    contents = (array.tobytes() for array in arrays.pop(_ATTACHMENTS, ()))
    stored = Outcome(**{**record, **arrays})
    if stored.verdict == Verdict.OK and 0 < stored.runs < repeat:
        return None
    return replace(
        stored,
        verdict=Verdict(stored.verdict),
        input_sets=tuple(stored.input_sets),
        notes=tuple(stored.notes),
        commands=tuple(stored.commands),
        requirements=tuple(stored.requirements),
        attachments=dict(zip(stored.attachments, contents, strict=True)),
        known=(),
        cached=True,
    )

"""Check a saved model with the values that were saved beside it, if the user gives none."""

from dataclasses import replace
from pathlib import Path

from kit.core.errors import KitError
from kit.core.program import Program, Provenance
from kit.core.values import saved
from kit.core.values.interface import Interface

_REMEDY = "--input and --expect give values"


def with_saved_values(program: Program, model: Path) -> Program:
    """Return the program with the values beside its file, or a note on why they are not its own."""
    if model.name not in {"model" + suffix for suffix in program.handler.suffixes}:
        return program
    inputs, expected = (saved.files_in(model.parent, stem) for stem in saved.STEMS)
    if not inputs and not expected:
        return program
    if why := saved.why_unrelated(model, [*inputs, *expected]):
        return _not_used(program, why)
    try:
        completed = program.replace(inputs=inputs, expected=expected or None)
    except KitError as error:
        return _not_used(program, str(error).partition(". ")[0])
    names = ", ".join(path.name for path in (*inputs, *expected))
    note = f"the values that were saved beside the model were used: {names}"
    completed = replace(completed, notes=(*program.notes, note), saved_values_note=note)
    interface = program.handler.interface(program.source, program.function)
    return if_they_fit(completed, interface) if interface else completed


def if_they_fit(program: Program, interface: Interface) -> Program:
    """Return the program, without its saved values if they are not of this interface."""
    note, program = program.saved_values_note, replace(program, saved_values_note="")
    try:
        interface.fit_inputs(program.inputs or ())
        if program.expected and not any(output.sequence for output in interface.outputs):
            Interface(interface.function, interface.outputs, ()).fit_inputs(program.expected)
    except KitError:
        notes = tuple(each for each in program.notes if each != note)
        bare = replace(program, inputs=None, expected=None, provenance=Provenance(), notes=notes)
        return _not_used(bare, f"they do not fit {interface}")
    return program


def _not_used(program: Program, why: str) -> Program:
    note = f"the values beside the model were not used, since {why}; {_REMEDY}"
    return replace(program, notes=(*program.notes, note))

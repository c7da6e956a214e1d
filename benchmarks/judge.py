"""Measure the judge itself: how often it calls a legal result wrong, or a wrong one ok.

Usage: python benchmarks/judge.py [GROUP...]. It needs the `bench` extra. No compiler is run.
"""

import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache, partial

import ml_dtypes
import numpy as np
from judge_subjects import GROUPS, Subject
from legal_variants import evaluate_variants

from kit.core.judging.compare import Judge
from kit.core.judging.reference import Reference
from kit.core.options import Options
from kit.core.values.arrays import Array, Arrays, is_inexact, widen

# A change is more than rounding can explain if it is this many times the farthest that any legal
# variant moves that value, plus one last place. The judge has no part in that.
BEYOND_ROUNDING = 10


@dataclass
class Tally:
    counts: Counter[str] = field(default_factory=Counter)
    lines: list[str] = field(default_factory=list)


def mutations(output: Array, at: int) -> Iterator[tuple[str, Array]]:
    def changed(**values: object) -> Array:
        copy = output.copy().ravel()
        copy[at] = values["here"]
        if "next" in values:
            copy[at + 1] = values["next"]
        return copy.reshape(output.shape)

    flat = output.ravel()
    if output.dtype.kind not in "bu":
        yield "negated", changed(here=-flat[at])
    yield "zeroed", changed(here=0)
    if at + 1 < flat.size:
        yield "swapped", changed(here=flat[at + 1], next=flat[at])
    if output.dtype == np.float32:
        yield "moved by 1%", changed(here=flat[at] * np.float32(1.01))


def explained_by_rounding(output: Array, variants: Sequence[Array]) -> Array:
    """Per value, the largest change that does not count."""
    values = widen(output)
    distances = [np.nan_to_num(np.abs(widen(each) - values), posinf=np.inf) for each in variants]
    last_place = np.zeros(values.shape)
    if is_inexact(output.dtype):
        limits = ml_dtypes.finfo(output.dtype)
        last_place = np.maximum(
            np.abs(values) * float(limits.eps), float(limits.smallest_subnormal)
        )
    return BEYOND_ROUNDING * (np.maximum.reduce([0 * last_place, *distances]) + last_place)


def measure(subject: Subject, tally: Tally, random: np.random.Generator) -> None:
    program, inputs = subject.program, subject.inputs
    if not (found := evaluate_variants(program.source, inputs, subject.is_large)):
        tally.counts["no reference"] += 1
        return
    expected, variants = found
    limits = Options(timeout=1200)
    simulated = cache(partial(program.handler.rounding, program.source, inputs, None, limits))
    if simulated() is None:
        tally.counts["not simulated"] += 1
        tally.lines.append(f"judged by last places alone: {subject.name}")
    judge = Judge(
        Reference(expected, "the reference"),
        Options(),
        lambda: simulated() or [None] * len(expected),
    )
    tally.counts["models"] += 1

    for name, outputs in variants.items():
        judgement = judge.judge(outputs)
        tally.counts["variants"] += 1
        tally.counts[f"variant {judgement.verdict}"] += 1
        if judgement.verdict == "wrong":
            tally.lines.append(f"false wrong: {subject.name}, {name}: {judgement.message}")

    for index, output in enumerate(expected):
        if output.dtype.kind == "c" or not output.size:
            continue
        margin = explained_by_rounding(output, [each[index] for each in variants.values()])
        for at in random.permutation(output.size)[: subject.mutated_values]:
            for name, mutant in mutations(output, int(at)):
                if (np.abs(widen(mutant) - widen(output)) > margin).any():
                    outputs: Arrays = (*expected[:index], mutant, *expected[index + 1 :])
                    verdict = judge.judge(outputs).verdict
                    tally.counts["mutants"] += 1
                    tally.counts[f"mutant {verdict}"] += 1
                    if verdict == "ok":
                        before, after = output.ravel()[at], mutant.ravel()[at]
                        tally.lines.append(
                            f"false ok: {subject.name}, {name}: {before!s} became {after!s}"
                        )


def main(names: Sequence[str]) -> None:
    tallies = {}
    for name in names:
        tallies[name] = tally = Tally()
        random = np.random.default_rng(0)
        for subject in GROUPS[name]():
            with np.errstate(all="ignore"):
                measure(subject, tally, random)
        print(f"{name}: {dict(tally.counts)}", *tally.lines, sep="\n  ", flush=True)

    headings = ["Group", "Models", "Variants", "False `wrong`", "Undecided"]
    print("\n| " + " | ".join([*headings, "Mutants", "False `ok`", "Undecided"]) + " |")
    print("|---|---|---|---|---|---|---|---|")
    keys = ("models", "variants", "variant wrong", "variant compiled")
    keys += ("mutants", "mutant ok", "mutant compiled")
    totals = sum((tally.counts for tally in tallies.values()), Counter[str]())
    for name, counts in {**{n: t.counts for n, t in tallies.items()}, "all": totals}.items():
        print(f"| {name} | " + " | ".join(f"{counts[key]:,}" for key in keys) + " |")


if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - GROUPS.keys():
        sys.exit(f"There is no group {min(unknown)}. Choose from: {', '.join(GROUPS)}.")
    main(sys.argv[1:] or list(GROUPS))

"""Count how often emulated GPUs agree with onnxruntime, and list every other outcome.

Run from the repository's root: `python -m benchmarks.emulation_trust [RELEASE...]`.
Each `wrong` must be traced in the kernel's IR to the compiler; docs/emulation.md has the results.
"""

import sys

import pandas

import kit
from tests.integration.emulation.trust_programs import SAMPLES

RELEASES = ("2.9.0", "3.5.0", "3.14.0")


def main(releases: list[str]) -> None:
    toolchains = [f"iree@{release}" for release in releases]
    frames = []
    for name, sample in SAMPLES.items():
        sweep = kit.sweep(sample.program(), toolchains, ["hip", "cuda"], repeat=1, cache=False)
        frames.append(sweep.frame)
        for outcome in sweep:
            if outcome.verdict != "ok":
                print(f"{name}: {outcome}", flush=True)
    runs = pandas.concat(frames, ignore_index=True)
    print(f"\n{len(SAMPLES)} programs, {len(runs)} checks, {runs.emulated.sum()} emulated")
    print(pandas.crosstab([runs.toolchain, runs.backend], runs.verdict, margins=True))


if __name__ == "__main__":
    main(sys.argv[1:] or list(RELEASES))

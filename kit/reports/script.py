"""`repro.sh`: the failure with pip and the compiler's stock tools alone."""

import shlex
from collections.abc import Sequence

from kit.core.errors import Verdict
from kit.core.judging.compare import TOLERANCES
from kit.core.options import Config
from kit.core.outcome import Outcome

_START = """\
#!/usr/bin/env bash
# Exits 0 if all goes well, and otherwise with the failure. Arguments replace what pip installs.
set -euo pipefail
cd "$(dirname "$0")"
"""
_INSTALL = """\
python3 -m venv .venv
export PATH="$PWD/.venv/bin:$PATH"
[ $# -gt 0 ] || set -- {}
pip install --quiet "$@"
"""
_COMPARE = """\
import os, sys, numpy as np
def widened(a):  # bf16 has no name in a .npy file
    return (a.view("u2").astype("u4") << 16).view("f4") if a.dtype == "V2" else a
for i, (rtol, atol) in enumerate({tolerances}):
    want = np.load(f"expected_{{i}}.npy")
    if os.path.exists(f"output_{{i}}.npy"):
        got = np.load(f"output_{{i}}.npy")
    else:
        got = np.fromfile(f"output_{{i}}.bin", want.dtype).reshape(want.shape)
    got, want = widened(got), widened(want)
    if got.dtype.kind + want.dtype.kind in ("iu", "ui") and got.itemsize == want.itemsize:
        got = got.view(want.dtype)
    if got.shape != want.shape{types} or not np.allclose(got, want, rtol, atol, equal_nan=True):
        sys.exit(f"WRONG: output {{i}} is\\n{{got!r}}\\nand should be\\n{{want!r}}")
"""


def repro_script(outcome: Outcome, config: Config, requirements: Sequence[str]) -> str:
    commands = list(outcome.commands)
    if commands and commands[0].startswith("pip install"):
        requirements = shlex.split(commands.pop(0))[2:]
    lines = [_START]
    if outcome.emulated:
        lines.append(f"# Seen under emulation. Running this needs a real {outcome.backend} device.")
    own_build = "# Put your own build's tools on PATH first.\n"
    lines.append(_INSTALL.format(shlex.join(requirements)) if requirements else own_build)
    if outcome.verdict == Verdict.TIMEOUT:
        commands[-1] = f"timeout {config.timeout:g} {commands[-1]}"
    if outcome.verdict == Verdict.WRONG and outcome.expected:
        types = " or got.dtype != want.dtype" * (outcome.signature == "dtype")
        compare = _COMPARE.format(tolerances=_tolerances(outcome, config), types=types)
        commands[-1] += f"\npython3 - <<'END'\n{compare}END"
    if outcome._at_run_time and config.repeat > Config.repeat:
        commands[-1] = f"for _ in $(seq {config.repeat}); do\n{commands[-1]}\ndone"
    return "\n".join([*lines, *commands, "echo 'No failure.'", ""])


def _tolerances(outcome: Outcome, config: Config) -> list[tuple[float, float]]:
    if config.rtol is not None or config.atol is not None:
        return [(config.rtol or 0, config.atol or 0)] * len(outcome.expected)
    found = []
    for array in outcome.expected:
        rtol = TOLERANCES.get(array.dtype.name.replace("float64", "float32"), (0, 0))[0]
        sizes = sorted(size for size in abs(array.astype(complex)).flat if 0 < size < float("inf"))
        found.append((rtol, float(f"{rtol * (sizes[len(sizes) // 2] if sizes else 1):.1g}")))
    return found

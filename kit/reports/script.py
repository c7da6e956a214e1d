"""`repro.sh`: the failure with pip and the compiler's stock tools alone."""

import shlex
from collections.abc import Sequence

from kit.core.errors import Verdict
from kit.core.options import Options
from kit.core.outcome import Outcome
from kit.core.values.arrays import is_numpy_native

_START = """\
#!/usr/bin/env bash
# Exits 0 if all goes well, and otherwise with the failure. Arguments replace what pip installs.
set -euo pipefail
cd "$(dirname "$0")"
"""
_INSTALL = """\
python3 -m venv .venv
export PATH="$PWD/.venv/bin:$PATH"
[ $# -gt 0 ] || set -- {requirements}
pip install --quiet "$@"{helpers}
"""
WITHHELD_SCRIPT = f"""{_START}\
if [ ! -f private/repro.sh ]; then
  echo 'The reproducer was held back; see report.md.'
  exit 125
fi
exec bash private/repro.sh "$@"
"""
_OWN_BUILD = "# Put your own build's tools on PATH first.\n"
# The same test as kit.core.judging.bounds.within, on the bounds that the kit's check used.
_COMPARE = """\
python3 - <<'END'
# bounds_N.npy holds, for each value of output N, the least and the greatest that rounding can
# explain, and 1 where NaN is allowed.
import os, sys, numpy as np{imports}
for i, dtype in enumerate({dtypes}):
    want = np.load(f"expected_{{i}}.npy").view(dtype)
    if os.path.exists(f"output_{{i}}.npy"):
        got = np.load(f"output_{{i}}.npy")
    else:
        got = np.fromfile(f"output_{{i}}.bin", dtype)
        got = got.reshape(want.shape) if got.size == want.size else got
    same_bits = got.dtype.kind == "V" or got.dtype.kind + want.dtype.kind in ("iu", "ui")
    if same_bits and got.itemsize == want.itemsize:
        got = got.view(dtype)
    right = got.shape == want.shape{types}
    if right:
        low, high, nan = np.load(f"bounds_{{i}}.npy")
        is_complex = got.dtype.kind == "c"
        wide = (np.stack([got.real, got.imag], -1) if is_complex else got).astype("f8")
        inside = (low <= wide) & (wide <= high) | np.isnan(wide) & (nan > 0)
        right = np.all((inside.all(-1) if is_complex else inside) | (got == want))
    if not right:
        sys.exit(f"WRONG: output {{i}} is\\n{{got!r}}\\nand should be\\n{{want!r}}")
if os.path.exists("output_{count}.npy"):
    sys.exit("WRONG: there are more than {count} outputs")
END"""


def repro_script(outcome: Outcome, options: Options, requirements: Sequence[str]) -> str:
    """Return a script that shows the failure with the stock tools.

    `requirements` are what to install if the outcome's own commands install nothing.
    """
    commands = list(outcome.commands)
    if outcome.requirements:
        requirements, commands = outcome.requirements, commands[1:]
    if not commands:
        return (
            f"{_START}echo 'This compiler names no commands of its own; see report.md.'\nexit 125\n"
        )
    needs_ml_dtypes = not all(is_numpy_native(array.dtype) for array in outcome.expected)

    lines = [_START]
    if outcome.emulated:
        lines.append(f"# Seen under emulation. Running this needs a real {outcome.backend} device.")
    if requirements:
        helpers = " ml_dtypes" if needs_ml_dtypes else ""
        lines.append(_INSTALL.format(requirements=shlex.join(requirements), helpers=helpers))
    else:
        lines.append(_OWN_BUILD)

    last = commands.pop()
    if outcome.verdict == Verdict.TIMEOUT:
        last = f"timeout {options.timeout:g} {last}"
    if outcome.bounds:
        last = f"rm -f output_[0-9].npy output_[0-9].bin\n{last}\n" + _COMPARE.format(
            imports=", ml_dtypes" if needs_ml_dtypes else "",
            dtypes=[array.dtype.name for array in outcome.expected],
            types=" and got.dtype == want.dtype" if outcome.signature == "dtype" else "",
            count=len(outcome.expected),
        )
    may_be_a_race = outcome.runs > 1 or options.repeat > Options().repeat
    if outcome.failed_at_run_time and may_be_a_race:
        last = f"for _ in $(seq {options.repeat}); do\n{last}\ndone"
    return "\n".join([*lines, *commands, last, "echo 'No failure.'", ""])

"""`repro.sh` for a regression: both releases' figures, with pip and their stock tools alone."""

import shlex
from collections.abc import Sequence

from kit.core.measurement import Measurement

_START = """\
#!/usr/bin/env bash
# Measures {metric} ({method})
# on two releases. Exits 1 if the second is worse by a factor of {factor:g} or more.
# Arguments replace what pip installs as the second.
set -euo pipefail
shopt -s inherit_errexit
export LC_ALL=C
cd "$(dirname "$0")"
"""
_SIDE = """\
{name}=$(
{install}
{{
{commands}
}} > /dev/null
for _ in 1 2 3 4 5; do
{{ {last}; }} 2>&1 | {read_with}
done | sort -g | awk 'NR == 3'
)
"""
_INSTALL = """\
python3 -m venv .venv-{name}
export PATH="$PWD/.venv-{name}/bin:$PATH"
pip install --quiet {requirements} >&2"""
_OWN_BUILD = """\
export PATH="${{{variable}:?Set it to the folder that has the tools of your own build.}}:$PATH\""""
_END = """\
awk -v good="$good" -v bad="$bad" 'BEGIN {{
  printf "%g {unit} against %g\\n", bad, good
  if (bad >= {factor:g} * good) {{ print "REGRESSED"; exit 1 }}
  print "No failure."
}}'
"""


def measuring_script(
    found: Measurement, factor: float, good_needs: Sequence[str], bad_needs: Sequence[str]
) -> str:
    """Return a script that measures both sides.

    The last two are what pip must install for each side; nothing for a user's own build.
    """
    assert found.baseline
    parts = [
        _START.format(metric=found.metric.in_words, method=found.method, factor=factor),
        _side("good", found.baseline, shlex.join(good_needs)),
    ]
    if bad_needs:
        parts.append(f"[ $# -gt 0 ] || set -- {shlex.join(bad_needs)}")
    parts.append(_side("bad", found, '"$@"' if bad_needs else ""))
    return "\n".join([*parts, _END.format(unit=found.unit, factor=factor)])


def _side(name: str, found: Measurement, requirements: str) -> str:
    *commands, last = found.commands[1:] if found.requirements else found.commands
    install = _OWN_BUILD.format(variable=f"{name.upper()}_TOOLS")
    if requirements:
        install = _INSTALL.format(name=name, requirements=requirements)
    return _SIDE.format(
        name=name,
        install=install,
        commands="\n".join(commands) or ":",
        last=last,
        read_with=found.read_with,
    )

"""Run a compiler that prints a banner before and after each pass, and time the silences.

A script, for a bare Python: `stopwatch.py LOG COMMAND...`. Each line of the log has the seconds of
silence before a banner, and the banner. MLIR's own report counts a pipeline that a pass starts
twice, and may give it another pass's name.
"""

import subprocess
import sys
import time


def main(log: str, *command: str) -> int:
    with open(log, "wb") as file, subprocess.Popen(command, stderr=subprocess.PIPE) as compiler:
        last = time.perf_counter()
        for line in compiler.stderr or ():
            now = time.perf_counter()
            if line.startswith(b"// -----//"):
                file.write(b"%f %s" % (now - last, line))
            last = now
    return compiler.returncode


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))

"""Print what blame says of each case, to hold against the upstream fixes.

Usage: python benchmarks/blame_score.py [CASE...]
"""

import sys

import kit
from kit.core.progress import reporting_to

if __name__ == "__main__":
    print("| Case | Method | Answer | Where |\n|---|---|---|---|")
    for case in map(kit.Case, sys.argv[1:]) if sys.argv[1:] else kit.list_cases():
        with reporting_to(lambda text: None):
            blame = kit.blame(case.program(), case.affected or "", **case.options())
        answer = blame.pass_name or f"{blame.summary} {', '.join(blame.candidates[:12])}"
        print(f"| {case.name} | {blame.method} | {answer} | {blame.location or ''} |", flush=True)

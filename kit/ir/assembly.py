"""Find the functions and the inner loops in the assembly of compiled kernels."""

import re

_FUNCTION = re.compile(r'^"?([A-Za-z_][^\s":]*)"?:.*?^\.Lfunc_end\d+:', re.M | re.S)
_BLOCK = re.compile(r"(\.LBB\w+):")
_BRANCH = re.compile(r"\s+\S+\s.*?(\.LBB\w+)\s*$")
_COMMENT = re.compile(r"\s*(?:#\s|//|;).*")


def functions_in(assembly: str) -> dict[str, str]:
    """Each function's labels and instructions, by name, without directives or comments."""
    functions = {}
    for found in _FUNCTION.finditer(assembly):
        lines = (_COMMENT.sub("", line).rstrip() for line in found[0].splitlines()[1:])
        kept = (x for x in lines if _BLOCK.match(x) or (x and not x.lstrip().startswith(".")))
        functions[found[1]] = "\n".join(_indented(line) for line in kept)
    return functions


def inner_loop(function: str) -> str:
    """Return the most deeply nested, and then the longest, of the loops with none inside.

    That is where the time usually goes, but it is read from the code and not from a profile. A
    function with no loop is given whole.
    """
    lines = function.splitlines()
    starts = {found[1]: n for n, line in enumerate(lines) if (found := _BLOCK.match(line))}
    ends: dict[int, int] = {}
    for number, line in enumerate(lines):
        if (branch := _BRANCH.match(line)) and starts.get(branch[1], number) < number:
            ends[starts[branch[1]]] = number
    loops = list(ends.items())

    def contains(outer: tuple[int, int], inner: tuple[int, int]) -> bool:
        return outer != inner and outer[0] <= inner[0] and inner[1] <= outer[1]

    def weight(loop: tuple[int, int]) -> tuple[int, int]:
        return sum(contains(other, loop) for other in loops), loop[1] - loop[0]

    innermost = [loop for loop in loops if not any(contains(loop, other) for other in loops)]
    if not innermost:
        return function
    start, end = max(innermost, key=weight)
    return "\n".join(lines[start : end + 1])


def _indented(line: str) -> str:
    return line if _BLOCK.match(line) else "  " + " ".join(line.split())

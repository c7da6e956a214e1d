"""Each slowdown shows in the code that is made for its target, whatever CPU runs the test."""

import re

import pytest

import kit

UNROLLED_LINES = 10_000


def has(pattern):
    return lambda kernels: bool(re.search(pattern, kernels, re.M))


SIGNS = {
    "iree-20277-slow-compile": lambda kernels: kernels.count("\n") > UNROLLED_LINES,
    "iree-21955-slow-conv": has(r"llvm\.fmul .* : f32$"),
    "iree-slow-batched-conv": has(r"llvm\.fmul .* : f32$"),
    "iree-24700-slow-matmul": has(r"fmuladd.* -> vector<1xf32>$"),
    "iree-slow-matmulinteger": has(r"llvm\.mul .* : vector<\d+xi64>$"),
}


@pytest.mark.parametrize(
    "case", [case for case in kit.list_cases() if case.metric], ids=lambda case: case.name
)
def test_the_sign_of_the_slowdown_is_on_the_affected_release_alone(case):
    options = case.options()
    good = options.pop("good")
    del options["metric"], options["factor"]
    assert options["target"]

    def kernels(on):
        trace = kit.trace(case.program(), on, **options)
        return "\n".join(each.scope_text for each in trace.search("iree-convert-to-llvm"))

    slow, fast = kernels(case.affected), kernels(good)
    assert fast and (SIGNS[case.name](slow), SIGNS[case.name](fast)) == (True, False)

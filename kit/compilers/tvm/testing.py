"""Write a regression test with one TVM build's help, and run one on it."""

import ast

from kit.compilers.capabilities import Inspecting, RegressionTest, WritingTests
from kit.compilers.tvm import diagnostics
from kit.compilers.tvm.driver import Driver, is_training, name_in_module
from kit.compilers.tvm.flags import settings_for
from kit.compilers.tvm.regression_tests import Subject, write_test
from kit.core.errors import Failure, Untested, Verdict
from kit.core.options import Options
from kit.core.outcome import Outcome
from kit.core.program import Program
from kit.execution.job import Job


class TvmWritingTests(WritingTests, Inspecting):
    _driver: Driver

    def portable_options(self, options: Options) -> list[Options]:
        generic = options.changed(target=None)
        return [generic] if options.target in (None, "host") else [generic, options]

    def end_to_end_test(
        self, program: Program, failure: Outcome, job: Job
    ) -> RegressionTest | None:
        options, subject = job.options, self._subject(program, failure, job)
        return write_test(program, failure, subject, options.mode, settings_for(options))

    def run_test(self, test: RegressionTest, job: Job) -> None:
        source = self._driver.stage(Program("relax", test.text.encode()), job, "test")
        if message := self._driver.call(job, "run_test", source=source):
            raise Failure(Verdict.WRONG, message, diagnostics.without_names(message))

    def _subject(self, program: Program, failure: Outcome, job: Job) -> Subject:
        driver = self._driver
        dialect, names = driver.dialect(job), job.options.passes
        passes = driver.call(job, "find_passes", names=names) if names else []
        if program.format == "onnx":
            function = name_in_module(program, "")
            return Subject(dialect, function, is_training=is_training(program), passes=passes)
        source = driver.stage(program, job)
        try:
            module = driver.call(job, "name_module", source=source)
            function = name_in_module(program, self.interface(program, job).function)
        except Untested:
            raise
        except Failure:  # the bug is in a pass or a front end that the script calls
            module = _last_module(program.source.decode())
            return Subject(dialect, program.function or "main", module, passes=passes)
        kernels, roles = driver.bare_kernels(source, job), None
        if kernels is not None:
            request = {"source": source, "name": function, "given": len(failure.inputs)}
            roles = driver.call(job, "describe_kernel_call", **request)
        return Subject(dialect, function, module, passes=passes, kernels=kernels, roles=roles)


def _last_module(script: str) -> str:
    """Return the last variable to which the script assigns a call."""
    assigned = [
        (node.lineno, target.id)
        for node in ast.walk(ast.parse(script))
        if isinstance(node, ast.Assign) and isinstance(node.value, ast.Call)
        for target in node.targets
        if isinstance(target, ast.Name)
    ]
    return max(assigned, default=(0, "mod"))[1]

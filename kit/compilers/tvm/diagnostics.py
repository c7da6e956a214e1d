"""Read how a request to TVM ended as a verdict and a signature."""

import re
import signal
from typing import Any

from kit.core.errors import Failure, Unrecognised, Verdict
from kit.execution.process import Finished

_UNKNOWN_CPU = re.compile(r"`-mcpu=\S+` is not valid")
_PRINTED_ERROR = re.compile(r"^error: (.*)", re.M)
_PYTHON_FRAME = re.compile(r'^  File ".*", line \d+ in (\w+)$', re.M)
_DECLINED = re.compile(
    r"NotImplemented|[Ss]upport|cannot handle|must be (?:a )?constant|only applies to"
    r"|datatype should be one of|requires .* to have \w+ dtype|unknown dtype"
)
SIGNATURE_FRAMES = 3


def require_success(finished: Finished, answer: dict[str, Any], running: bool) -> None:
    # TVM only logs this, and goes on with a generic CPU.
    if unknown := _UNKNOWN_CPU.search(finished.stderr):
        raise Unrecognised(f"this release does not accept an option: {unknown[0]}")
    if "result" in answer:
        return
    if "error" not in answer:
        raise _death(finished, running)
    message = _message(answer["error"], finished.stderr)
    if answer["unrecognised"]:
        raise Unrecognised(f"{answer['unrecognised']}: {message}")
    verdict = Verdict.RUNTIME_ERROR if running else Verdict.COMPILE_ERROR
    raise Failure(verdict, message, without_names(message))


def declines(message: str) -> bool:
    return bool(_DECLINED.search(message))


def without_names(message: str) -> str:
    """A diagnostic without the IR, names and sizes that differ between reproducers."""
    message = re.sub(r"\b[RT]\.\w+\(.*|ErrorContext\(.*", "", message)
    message = re.sub(r"\[[^\]]*\]|0x[0-9a-f]+|\b[lg]v\d*\b", "", message)
    return " ".join(re.sub(r"(?<!\w)-?\d+", "N", message).split())


def _message(raised: str, stderr: str) -> str:
    """Old parsers print their complaint and raise an exception that says nothing."""
    if "DiagnosticError" in raised and (printed := _PRINTED_ERROR.search(stderr)):
        return printed[1][:500]
    if printed := re.search(r"\berror: (.*)", raised):
        return printed[1][:500]
    # Old releases put the C++ stack before the message.
    if "Traceback (most recent call last)" in raised:
        raised = re.split(r"^(?=\w*Error: )", raised, flags=re.M)[-1]
    return " ".join(raised.split())[:500]


def _death(finished: Finished, running: bool) -> Failure:
    status = finished.status
    died = signal.Signals(-status).name if status < 0 else f"exit status {status}"
    if running:
        return Failure(Verdict.RUNTIME_ERROR, f"the runtime died of {died}", died)
    frames = [name for name in _PYTHON_FRAME.findall(finished.stderr) if name != "__call__"]
    message = f"the compiler died of {died}" + (f" in {frames[0]}" if frames else "")
    return Failure(Verdict.CRASH, message, " < ".join(frames[:SIGNATURE_FRAMES]) or died)

"""Tell which flags and passes would write, load, run or copy a file.

There are thousands of flags, and each release adds some. So they are told by the words in their
names and by their values, and a doubtful one counts.
"""

import re
from collections.abc import Sequence

from kit.execution.fingerprints import files_named

# Whatever its value is, even a number, that is a file's name.
_TAKES_A_FILE = re.compile(
    r"(?:^|-)(?:files?|file-?name|paths?|dir|directory|prefix|to|from|with|command|load)$"
)
_SPEAKS_OF_FILES = re.compile(
    r"(?:^|-)(?:files?|filename|paths?|dirs?|directory|library|libs?|load|link|linker|bitcode|spec"
    r"|import|export|splat|archive|listing|substitut\w+|command|cmd|tool\w*|ptxas|opts|params"
    r"|reproducer|dump|cache|script|exec)(?:-|$)"
)
# These choose the file or the program themselves.
_NEEDS_NO_VALUE = re.compile(
    r"(?:^|-)(?:dump|dot|view\w*|save-temps|snapshot|with-tool|to-binary|link-modules|reproducer"
    r"|print-changed|print-on-crash)(?:-|$)"
)
_LOOKS_LIKE_A_PATH = re.compile(
    r"[/\\~]|\.\.|\w\.(?!func\b)(?:[a-z]\w{0,3}|mlirbc|safetensors|hsaco|dylib)(?![\w.(<-])", re.I
)
_IS_PLAIN = re.compile(r"|true|false|[-+]?[\d.,]+(?:e[-+]?\d+)?", re.I)
_TAKES_A_KEYWORD = re.compile(r"compile-(?:from|mode)|x86-asm-syntax|.*-use-direct-load")
_PASS_OPTION = re.compile(r"(?=(?<![\w-])([\w-]+)\s*=\s*([^\s}]*))")
_PASS_NAME = re.compile(r"[\w-]+")
_IN_THE_IR = re.compile(r'pipeline<\s*"((?:[^"\\]|\\.)*)"|executable\.object<\{([^}]*)\}')


def touching_files(flags: Sequence[str], passes: Sequence[str] = ()) -> list[str]:
    """Return those of the flags and the passes that would."""
    return [*filter(_flag_touches_files, flags), *filter(_pipeline_touches_files, passes)]


def touching_files_in(ir: str) -> list[str]:
    """Return the attributes that would: IR can carry a pass pipeline, or an object to link."""
    return [
        found[0]
        for found in _IN_THE_IR.finditer(ir)
        if _pipeline_touches_files(found[1] or "") or "data" not in _keys(found[2] or "data=")
    ]


def _keys(attributes: str) -> list[str]:
    return re.findall(r"(\w+)\s*=", re.sub(r'"(?:[^"\\]|\\.)*"', "", attributes))


def _flag_touches_files(flag: str) -> bool:
    name, _, value = flag.lstrip("-").partition("=")
    if files_named([flag]):  # a triage would copy it
        return True
    if _TAKES_A_KEYWORD.fullmatch(name):
        return False
    if name.endswith("pipeline"):
        return _pipeline_touches_files(value)
    # LLVM's flags follow no convention, so any text may be a file's name.
    is_unknown = not name.startswith("iree-") and not _IS_PLAIN.fullmatch(value)
    return is_unknown or _option_touches_files(name, value) or bool(_NEEDS_NO_VALUE.search(name))


def _pipeline_touches_files(pipeline: str) -> bool:
    return bool(
        files_named([f"={pipeline}"])
        or _LOOKS_LIKE_A_PATH.search(pipeline)
        or any(map(_NEEDS_NO_VALUE.search, _PASS_NAME.findall(pipeline)))
        or re.match(r"load-|irdl-", pipeline)  # flags of iree-opt, which look like passes
        or any(_option_touches_files(*pair) for pair in _PASS_OPTION.findall(pipeline))
    )


def _option_touches_files(name: str, value: str) -> bool:
    if value and _TAKES_A_FILE.search(name):
        return True
    if _IS_PLAIN.fullmatch(value):
        return False
    return bool(_SPEAKS_OF_FILES.search(name) or _LOOKS_LIKE_A_PATH.search(value))

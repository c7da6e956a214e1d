"""Count the operations in printed IR."""

import re
from collections import Counter
from fnmatch import fnmatchcase

_OP = {
    # `torch.operator "onnx.Add"` counts as onnx.Add, which is what a reader looks for.
    "mlir": re.compile(
        r'^ *(?:%[^=\n(]+= )?(?:torch\.operator (?="))?"?([a-z_]\w*\.[\w.]+|return\b|module\b)',
        re.M,
    ),
    "onnxtxt": re.compile(r"^ *[^ =\n][^=\n]* = ([A-Za-z_][\w.]*) ?[<(]", re.M),
    "hlo": re.compile(r"^ *(?:ROOT )?%?[\w.-]+ = .*?[\]})] ([a-z][\w-]*)\(", re.M),
    "python": re.compile(r"\b((?:R|T|I|cls)\.[\w.]+)\("),
}


def count_ops(text: str, language: str) -> Counter[str]:
    return Counter(_OP[language].findall(text))


def op_names(text: str, language: str, without: set[str]) -> set[str]:
    """The ops in the text, but for those whose name after its last dot is in `without`."""
    return {name for name in count_ops(text, language) if name.rpartition(".")[2] not in without}


def total_matching(counts: Counter[str], pattern: str) -> int:
    """How many ops have this name; `*` is a wildcard, as in `vm.sub.*`."""
    return sum(count for name, count in counts.items() if fnmatchcase(name, pattern))

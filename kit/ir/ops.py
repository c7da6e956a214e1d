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
    "python": re.compile(r"\b((?:R|T|I|cls)\.[\w.]+)\("),
}


def count_ops(text: str, language: str) -> Counter[str]:
    return Counter(_OP[language].findall(text))


def total_matching(counts: Counter[str], pattern: str) -> int:
    """How many ops have this name; `*` is a wildcard, as in `vm.sub.*`."""
    return sum(count for name, count in counts.items() if fnmatchcase(name, pattern))

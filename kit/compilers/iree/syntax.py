"""Respell IR from the middle of one release's pipeline for another release.

IREE's inner dialects promise no stable syntax. Each change here is one of spelling alone.
"""

import re
from dataclasses import dataclass

from packaging.version import Version

_DISPATCH = r"dispatch\.(?:tensor|workload|workgroup_count_from)"
_COUNT = r"(workgroup_count_from_(?:slice|dag_root))"
_OPERANDS = r"((?:%[\w#]+(?:, )?)*)"
_EXPORT = r"^( *hal\.executable\.export .*?>\))"
_PIPELINE = r"(translation_info<pipeline = )"


@dataclass(frozen=True)
class Change:
    """Regular expressions with their replacements, for each direction."""

    release: str
    upgrade: tuple[tuple[str, str], ...] = ()
    downgrade: tuple[tuple[str, str], ...] = ()


CHANGES = (
    Change(
        "3.0",
        upgrade=((r"(translation_info<)(?=[A-Z])", r"\1pipeline = "),),
        downgrade=((r"(translation_info<)pipeline = ", r"\1"), (r", <MFMA_F64_\w+>", "")),
    ),
    Change(
        "3.3",
        upgrade=((r"\btensor\.((?:un)?pack)\b", r"linalg.\1"),),
        downgrade=((r"\blinalg\.((?:un)?pack)\b", r"tensor.\1"),),
    ),
    Change(
        "3.4",
        upgrade=(
            (rf"\bflow\.(?={_DISPATCH})", "iree_tensor_ext."),
            (r"(hal\.fence\.await .* timeout_millis\([^)]*\)) :", r'\1 flags("None") :'),
            (
                _EXPORT + r"( attributes \{.*\})? \{\n *\^bb0(\(.*\)):$((?:\n.*)*?\n *\})",
                r"\1 count\3 -> (index, index, index) {\4\2",
            ),
        ),
        downgrade=(
            (rf"\biree_tensor_ext\.(?={_DISPATCH})", "flow."),
            (r'(hal\.fence\.await .*) flags\("None"\)', r"\1"),
            (
                _EXPORT + r" count(\(.*\)) -> \(index, index, index\) \{$((?:\n.*)*?\n *\})(.*)",
                r"\1\4 {\n^bb0\2:\3",
            ),
        ),
    ),
    Change("3.5", downgrade=((r", iree_codegen\.default_tuning_spec = #rocm[^>]*>", ""),)),
    Change(
        "3.6",
        upgrade=((r"(#iree_(?:cpu|gpu)\.\w+_encoding)_layout<", r"\1_resolver<"),),
        downgrade=((r"(#iree_(?:cpu|gpu)\.\w+_encoding)_resolver<", r"\1_layout<"),),
    ),
    Change(
        "3.7",
        upgrade=((rf"{_COUNT} ?{_OPERANDS}$", r"\1(\2)"),),
        downgrade=((rf"{_COUNT}\({_OPERANDS}\)", r"\1 \2"),),
    ),
    Change("3.9", downgrade=((r", dma_sizes = \[[^\]]*\]", ""),)),
    Change("3.11", downgrade=((r", workgroup_memory_bank_count = \d+", ""),)),
    Change(
        "3.12",
        upgrade=(
            (_PIPELINE + r"None\b", r"\1#iree_codegen.no_pipeline"),
            (_PIPELINE + r"LLVMGPU(\w+)", r"\1#iree_gpu.pipeline<\2>"),
            (_PIPELINE + r"(?:CPU|(?=Mmt4d))(\w+)", r"\1#iree_cpu.pipeline<\2>"),
        ),
        downgrade=(
            (_PIPELINE + r"#iree_codegen\.no_pipeline", r"\1None"),
            (_PIPELINE + r"#iree_gpu\.pipeline<(\w+)>", r"\1LLVMGPU\2"),
            (_PIPELINE + r"#iree_cpu\.pipeline<(Mmt4d\w+)>", r"\1\2"),
            (_PIPELINE + r"#iree_cpu\.pipeline<(\w+)>", r"\1CPU\2"),
            (r", <MFMA_\w+x\d+B_\w+>", ""),
        ),
    ),
)


def respelled(ir: str, release: Version | None) -> str:
    """Return `ir` as that release spells it. A build with no version is taken to be the newest."""
    older = [change for change in CHANGES if not release or Version(change.release) <= release]
    newer = CHANGES[len(older) :]
    rules = [rule for change in reversed(newer) for rule in change.downgrade]
    rules += [rule for change in older for rule in change.upgrade]
    for pattern, replacement in rules:
        ir = re.sub(pattern, replacement, ir, flags=re.M)
    return ir

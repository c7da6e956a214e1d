"""The names of ONNX Runtime's graph transformers and rewrite rules.

A build lists its transformers in its log. It lists no rules, though they can be disabled too.
"""

import re
from collections.abc import Collection, Sequence

# These run at every level, whatever is disabled.
ALWAYS_RUN = (
    "EnsureUniqueDQForNodeUnit",
    "RemoveDuplicateCastTransformer",
    "CastFloat16Transformer",
    "MemcpyTransformer",
)
# By the transformer that applies them. A release ignores those that it does not have.
RULES = {
    "Level1_RuleBasedTransformer": (
        *("EliminateIdentity", "EliminateSlice", "UnsqueezeElimination", "EliminateDropout"),
        *("ExpandElimination", "CastElimination", "CastChainElimination"),
        *("PreShapeNodeElimination", "NoopElimination", "DivMulFusion", "FuseReluClip"),
        *("GemmSumFusion", "GemmTransposeFusion", "NotWhereFusion", "ConvAddFusion"),
        *("ConvMulFusion", "ConvBNFusion", "Pad_Fusion", "MatMul_BatchNormalization_Fusion"),
        *("LabelEncoderFusion", "ClipQuantRewrite", "ReluQuantRewrite"),
    ),
    "Level2_RuleBasedTransformer": ("ClipQuantRewrite", "ReluQuantRewrite", "GemmTransposeFusion"),
}
# For the releases before 1.17, whose log names none.
UNLOGGED = (
    *("Level1_RuleBasedTransformer", "DoubleQDQPairsRemover", "ConstantSharing"),
    *("CommonSubexpressionElimination", "ConstantFolding", "MatMulAddFusion", "ReshapeFusion"),
    *("FreeDimensionOverrideTransformer", "QDQPropagationTransformer", "RocmBlasAltImpl"),
    *("TransposeOptimizer", "TransposeOptimizer_CPUExecutionProvider", "QDQS8ToU8Transformer"),
    *("QDQSelectorActionTransformer", "GemmActivationFusion", "MatMulIntegerToFloatFusion"),
    *("DynamicQuantizeMatMulFusion", "ConvActivationFusion", "GeluFusion", "LayerNormFusion"),
    *("SimplifiedLayerNormFusion", "AttentionFusion", "EmbedLayerNormFusion"),
    *("GatherToSplitFusion", "GatherToSliceFusion", "MatmulTransposeFusion", "BiasGeluFusion"),
    *("SkipLayerNormFusion", "FastGeluFusion", "QuickGeluFusion", "BiasSoftmaxFusion"),
    *("BiasDropoutFusion", "MatMulScaleFusion", "MatMulActivationFusion", "GeluApproximation"),
    *("Avx2WeightS8ToU8Transformer", "QDQFinalCleanupTransformer", "NchwcTransformer"),
    *("NhwcTransformer", "ConvAddActivationFusion"),
)
_LOGGED = re.compile(r"GraphTransformer (\S+) modified: ([01])")


def logged(log: str) -> dict[str, bool]:
    """Each transformer, in order, and whether it says that it changed the graph."""
    found: dict[str, bool] = {}
    for name, modified in _LOGGED.findall(log):
        found[name] = found.get(name, False) or modified == "1"
    return found


def optional(transformers: Collection[str]) -> list[str]:
    """What can be disabled, with the rules after the transformer that applies them."""
    names = (each for name in transformers for each in (name, *RULES.get(name, ())))
    return [name for name in dict.fromkeys(names) if name not in ALWAYS_RUN]


def all_but(enabled: Collection[str], names: Sequence[str]) -> list[str]:
    """What to disable so that only `enabled` run. A rule needs its transformer."""
    needed = {name for name, rules in RULES.items() if not set(rules).isdisjoint(enabled)}
    return [name for name in names if name not in enabled and name not in needed]

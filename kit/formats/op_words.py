"""Classes the ops of MLIR's dialects and of Relax, by the words that their names largely share.

An op with no known word is taken to round.
"""

from kit.core.judging.op_classes import OpClass, OpTable

_DIALECT = r"(?i)(?>(?:(?:torch\.)?\w+\.(?:nn\.)?)?)"
_STARTING_WITH = OpTable(
    {
        OpClass.EXACT: """
            constant const literal vtensor empty fill full zeros ones splat iota yield return
            call func global dim size shape generic map reduce(?!_(?:sum|prod)) region while if
            for case condition tuple get_tuple_element list listconstruct extract insert
            from_elements generate reshape view flatten squeeze unsqueeze expand collapse
            broadcast transpose permute t tile repeat slice strided_slice dynamic split concat
            concatenate cat stack pad reverse flip copy clone contiguous identity gather take
            index embedding pack unpack sort topk triu tril select where masked_fill max min
            maximumf? minimumf? maxnumf minnumf amax amin clamp clip relu absf? negf? negate
            negative sign copysign extf bitcast match_cast floor ceil round roundeven
            to_builtin_tensor from_builtin_tensor""",
        OpClass.ABSOLUTE_ERROR: """
            erfc? tanh? sinh? cos sine cosine asinh? acosh? atanh? sigmoid logistic gelu silu
            mish softplus elu selu celu log log2 log10 log1p expm1 exponential_minus_one
            log_plus_one _?log_softmax hardsigmoid hardswish""",
        OpClass.JUMP: """
            floor ceil round roundeven trunc fptosi fptoui cmpf compare equal not_equal less
            greater eq ne lt le gt ge argmax argmin sort argsort topk sign remf remainder fmod
            mod quantize""",
        OpClass.CANCELLING: "addf? subf? subtract rsub",
        OpClass.CONVERTING: "convert cast astype to _to_copy fptosi fptoui",
    },
    prefix=_DIALECT,
    suffix="(?![a-z]).*",
)
_CONTAINING = OpTable(
    {
        OpClass.SUM: r"""
            sum mean avg average var std matmul matvec vecmat mmt4d contract \bb?mm\b addmm dot
            conv(?!e) linear einsum norm softmax attention scan cum fft prod call_tir""",
        # PyTorch and its lowering to MLIR both keep these sums in f32.
        OpClass.SUM_IN_F32: r"(?<=torch\.aten\.)_?(?:b?mm|addmm|matmul|linear|conv)",
    },
    prefix=_DIALECT + ".*",
    suffix=".*",
)


def classes_of(op: str) -> OpClass:
    return _STARTING_WITH.classes_of(op) | _CONTAINING.classes_of(op)

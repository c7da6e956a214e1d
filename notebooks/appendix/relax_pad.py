"""Appendix to the lesson on TVM's printer."""

import kit


def module_with(call: str) -> kit.Program:
    """A module of one call. x1, x2 and x3 are images with that many spatial dimensions."""
    return kit.Program.from_relax(f"""
        floats = lambda rank: R.Tensor((4,) * rank, "float32")
        integers = lambda size: R.Tensor((size,), "int32")

        @I.ir_module
        class Module:
            @R.function
            def main(x1: floats(3), x2: floats(4), x3: floats(5), v: floats(1), m: floats(2),
                     labels: integers(4), starts: integers(2), longest: integers(1)):
                y = R.nn.{call}
                return y
    """)


def other_calls() -> list[str]:
    """A call of each operator of R.nn but pad, on the parameters of `module_with`."""
    unary = "relu relu6 leakyrelu gelu gelu_tanh selu silu softplus softmax log_softmax dropout"
    calls = [f"{op}(x2)" for op in [*unary.split(), "batch_flatten"]]
    for n in (1, 2, 3):
        calls += [f"conv{n}d(x{n}, x{n})", f"conv{n}d_transpose(x{n}, x{n})"]
        calls += [f"{kind}_pool{n}d(x{n})" for kind in ("max", "avg", "adaptive_avg")]
    return [
        *calls,
        "prelu(x2, v)",
        "pixel_shuffle(x2, 2)",
        "batch_norm(x2, v, v, v, v, 1)",
        "layer_norm(x2, v, v, -1)",
        "group_norm(x2, v, v, 2, 1, [2, 3])",
        "rms_norm(x2, v)",
        "instance_norm(x2, v, v, 1, [2, 3])",
        "cross_entropy_with_logits(m, m)",
        "nll_loss(m, labels)",
        "attention(x2, x2, x2)",
        "attention(x2, x2, x2, bias=x2)",
        "attention_var_len(x2, x2, x2, starts, longest)",
    ]

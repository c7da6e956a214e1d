"""Which C model in native/ performs each GPU intrinsic. What is not listed is refused."""

import re

from kit.emulation.errors import NotEmulatedError

# A pattern for the whole name after "llvm.", and the model's name after "model_".
_MODELS = {
    r"masked\.(load|store)\..*": r"masked_\1",
    r"masked\.(gather|scatter)\..*": r"\1",
    r"memcpy\..*": "copy",
    r"memset\.p.*": "fill",
    r"trap": "unreachable",
    # AMD
    r"amdgcn\.workitem\.id\.([xyz])": r"thread_\1",
    r"amdgcn\.workgroup\.id\.([xyz])": r"workgroup_\1",
    r"amdgcn\.mbcnt\.(lo|hi)": r"mbcnt_\1",
    r"amdgcn\.implicitarg\.ptr": "hidden_arguments",
    r"amdgcn\.make\.buffer\.rsrc\..*": "make_buffer",
    r"amdgcn\.s\.barrier": "barrier",
    r"amdgcn\.(s\.waitcnt|s\.setprio|sched\.(group\.)?barrier|wave\.barrier)": "nothing",
    r"amdgcn\.(readlane|readfirstlane|ballot)(\.\w+)?": r"\1",
    r"amdgcn\.ds\.bpermute": "bpermute",
    r"amdgcn\.update\.dpp\.\w+": "dpp",
    r"amdgcn\.mfma\.f32\.16x16x4f32": "mfma_f32",
    r"amdgcn\.mfma\.f32\.(16x16x16|32x32x8)f16": "mfma_f16",
    r"amdgcn\.mfma\.f32\.(16x16x16|32x32x8)bf16\.1k": "mfma_bf16",
    r"amdgcn\.mfma\.i32\.(16x16x32|32x32x16)\.i8": "mfma_i8",
    r"amdgcn\.(rcp|sqrt|exp2)\.f32": r"\1",
    r"amdgcn\.rsq\.f32": "rsqrt",
    r"amdgcn\.log\.f32": "log2",
    # NVIDIA
    r"nvvm\.read\.ptx\.sreg\.tid\.([xyz])": r"thread_\1",
    r"nvvm\.read\.ptx\.sreg\.ctaid\.([xyz])": r"workgroup_\1",
    r"nvvm\.read\.ptx\.sreg\.ntid\.([xyz])": r"workgroup_size_\1",
    r"nvvm\.read\.ptx\.sreg\.nctaid\.([xyz])": r"grid_size_\1",
    r"nvvm\.read\.ptx\.sreg\.laneid": "lane_id",
    r"nvvm\.barrier0": "barrier",
    r"nvvm\.barrier\.cta\.sync\.aligned\.all": "numbered_barrier",
    r"nvvm\.shfl\.sync\.(idx|up|down|bfly)\.[if]32": r"shuffle_\1",
    r"nvvm\.vote\.ballot\.sync": "vote_ballot",
    r"nvvm\.cp\.async\.c[ag]\.shared\.global\.(4|8|16)(\.s)?": r"async_copy_\1",
    r"nvvm\.cp\.async\.(commit\.group|wait\.group|wait\.all)": "nothing",
    r"nvvm\.ldmatrix\.sync\.aligned\.m8n8\.x[124]\.b16\.p3": "ldmatrix",
    r"nvvm\.ldmatrix\.sync\.aligned\.m8n8\.x[124]\.trans\.b16\.p3": "ldmatrix_transposed",
    r"nvvm\.mma\.m16n8k16\.row\.col\.f32\.f32": "mma_f16",
    r"nvvm\.mma\.m16n8k16\.row\.col\.bf16": "mma_bf16",
    r"nvvm\.fabs\.f(32)?": "fabs",
    r"nvvm\.(sqrt|rsqrt|rcp|div)\.(approx|rn)\.f": r"\1",
    r"nvvm\.(add\.rz\.f|fadd\.f32)": "add_toward_zero",
    r"nvvm\.fma\.rz\.f": "fma_toward_zero",
    r"nvvm\.ex2\.approx\.f(32)?": "exp2",
    r"nvvm\.lg2\.approx\.f": "log2",
}

_ASSEMBLY_MODELS = {
    r"(;[^\\]*\\0A)?s_waitcnt lgkmcnt\(0\)\\0As_barrier": "barrier",
    r"cp\.async\.c[ag]\.shared\.global \[\$0\], \[\$1\], \$2, \$3;\\0A": "async_copy_sized",
    r"rcp\.approx\.ftz\.f32 \$0,\$1;": "rcp_flushed",
}

_HINT = re.compile(r"llvm\.(assume|lifetime\..*|dbg\..*|experimental\.noalias\.scope\.decl)")


def is_hint(callee: str) -> bool:
    """Whether a call only informs the optimiser, which has already run."""
    return bool(_HINT.fullmatch(callee))


def model_of_call(callee: str, takes_pointer: bool) -> str | None:
    """The model for a call, or None for portable arithmetic that the host's LLVM can compile."""
    if not callee.startswith("llvm."):
        raise NotEmulatedError(f"a call to the function {callee} is not modelled")
    for pattern, model in _MODELS.items():
        if match := re.fullmatch(pattern, callee.removeprefix("llvm.")):
            return match.expand(model)
    if takes_pointer or callee.startswith(("llvm.amdgcn.", "llvm.nvvm.")):
        raise NotEmulatedError(f"{callee} is not modelled")
    return None


def model_of_assembly(assembly: str) -> str:
    for pattern, model in _ASSEMBLY_MODELS.items():
        if re.fullmatch(pattern, assembly):
            return model
    raise NotEmulatedError(f'the inline assembly "{assembly}" is not modelled')

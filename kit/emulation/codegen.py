"""Compile host IR files to object files beside them: `python codegen.py A.ll B.ll`.

A script, because LLVM ends the process on IR that it cannot compile.
"""

import sys
from pathlib import Path

import llvmlite.binding as llvm


def main(sources: list[Path]) -> None:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    host = llvm.get_host_cpu_features()
    # Like a GPU, fuse multiply-adds and convert f16 in hardware.
    features = ",".join(f"+{name}" for name in ("fma", "f16c") if host.get(name))
    machine = llvm.Target.from_default_triple().create_target_machine(
        features=features, opt=0, reloc="pic", codemodel="small"
    )
    for source in sources:
        module = llvm.parse_assembly(source.read_text())
        module.triple, module.data_layout = machine.triple, str(machine.target_data)
        module.verify()
        for symbol in [*module.functions, *module.global_variables]:
            if not symbol.is_declaration and not symbol.name.startswith("kernel."):
                symbol.linkage = "internal"
        source.with_suffix(".o").write_bytes(machine.emit_object(module))


if __name__ == "__main__":
    try:
        main([Path(argument) for argument in sys.argv[1:]])
    except RuntimeError as error:
        sys.exit(str(error))

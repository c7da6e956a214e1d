"""Run GPU kernels on the CPU, behind a stand-in for the HIP and CUDA drivers.

translate.py makes host code of a kernel's optimised LLVM IR, and native/ holds the machine that
runs it. docs/emulation.md says what is modelled.
"""

from kit.emulation.device import EmulatedDevice, fault_in, prepare
from kit.emulation.errors import NotEmulatedError

__all__ = ["EmulatedDevice", "NotEmulatedError", "fault_in", "prepare"]

"""A minimal HIP client: `python launch_kernel.py VALUES.npy WORKGROUPS THREADS SHARED_BYTES`.

It launches the kernel `main` on the array in the file, and saves the array back.
"""

import sys
from ctypes import CDLL, byref, c_size_t, c_void_p, pointer

import numpy as np

path, workgroups, threads, shared_bytes = sys.argv[1], *map(int, sys.argv[2:])
values = np.load(path)
hip = CDLL("libamdhip64.so")
on_host, size = c_void_p(values.ctypes.data), c_size_t(values.nbytes)
on_device, kernel = c_void_p(), c_void_p()

hip.hipMalloc(byref(on_device), size)
hip.hipMemcpy(on_device, on_host, size)
hip.hipModuleGetFunction(byref(kernel), None, b"main")
arguments = pointer(pointer(on_device))
hip.hipModuleLaunchKernel(
    kernel, workgroups, 1, 1, threads, 1, 1, shared_bytes, None, arguments, None
)
hip.hipMemcpy(on_host, on_device, size)
np.save(path, values)

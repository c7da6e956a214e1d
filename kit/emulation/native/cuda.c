// Stands in for libcuda.so.
#include <dlfcn.h>

#include "driver.h"

int cuDeviceGetAttribute(int *value, int attribute) {
  switch (attribute) {
    case 89:   // concurrent managed access
    case 113:  // read-only host registration
    case 115:  // memory pools
      return driver_answer_one(value);
    case 2 ... 4:  // the largest workgroup, by axis
      *value = MAX_WORKGROUP_SIZE;
      return SUCCESS;
    case 97:  // shared memory: the compiler has already held kernels to their target's limit
      *value = MAX_SHARED_BYTES;
      return SUCCESS;
  }
  fault("CUDA device attribute %d", attribute);
}

int cuGetProcAddress(const char *name, void **function) {
  *function = dlsym(RTLD_DEFAULT, name);
  if (!*function) fault("the driver call %s", name);
  return SUCCESS;
}

EXPORT(cuDeviceGetCount, driver_answer_one)
EXPORT(cuDeviceGet, driver_answer_zero)
EXPORT(cuDeviceGetName, driver_device_name)
EXPORT(cuDeviceGetUuid, driver_device_uuid)
EXPORT(cuMemAlloc, driver_allocate)
EXPORT(cuMemAllocFromPoolAsync, driver_allocate)
EXPORT(cuMemAllocManaged, driver_allocate)
EXPORT(cuMemHostAlloc, driver_allocate)
EXPORT(cuMemFree, driver_free)
EXPORT(cuMemFreeAsync, driver_free)
EXPORT(cuMemFreeHost, driver_free)
EXPORT(cuMemHostRegister, driver_register)
EXPORT(cuMemHostUnregister, driver_unregister)
EXPORT(cuMemHostGetDevicePointer, driver_device_pointer)
EXPORT(cuMemcpyAsync, driver_copy)
EXPORT(cuMemcpyHtoDAsync, driver_copy)
EXPORT(cuMemsetD8Async, driver_fill_8)
EXPORT(cuMemsetD16Async, driver_fill_16)
EXPORT(cuMemsetD32Async, driver_fill_32)
EXPORT(cuLaunchHostFunc, driver_call_host)
EXPORT(cuModuleGetGlobal, driver_find_global)
EXPORT(cuModuleGetFunction, driver_find_kernel)
EXPORT(cuLaunchKernel, driver_launch)
EXPORT(cuCtxCreate, driver_create_handle)
EXPORT(cuDevicePrimaryCtxRetain, driver_create_handle)
EXPORT(cuEventCreate, driver_create_handle)
EXPORT(cuMemPoolCreate, driver_create_handle)
EXPORT(cuModuleLoadDataEx, driver_create_handle)
EXPORT(cuStreamCreate, driver_create_handle)
EXPORT(cuCtxDestroy, driver_succeed)
EXPORT(cuCtxPopCurrent, driver_succeed)
EXPORT(cuCtxPushCurrent, driver_succeed)
EXPORT(cuCtxSetCurrent, driver_succeed)
EXPORT(cuDevicePrimaryCtxRelease, driver_succeed)
EXPORT(cuEventDestroy, driver_succeed)
EXPORT(cuEventQuery, driver_succeed)
EXPORT(cuEventRecord, driver_succeed)
EXPORT(cuEventSynchronize, driver_succeed)
EXPORT(cuFuncSetAttribute, driver_succeed)
EXPORT(cuInit, driver_succeed)
EXPORT(cuMemPoolDestroy, driver_succeed)
EXPORT(cuMemPoolSetAccess, driver_succeed)
EXPORT(cuMemPoolSetAttribute, driver_succeed)
EXPORT(cuMemPoolTrimTo, driver_succeed)
EXPORT(cuMemPrefetchAsync, driver_succeed)
EXPORT(cuModuleUnload, driver_succeed)
EXPORT(cuStreamDestroy, driver_succeed)
EXPORT(cuStreamSynchronize, driver_succeed)
EXPORT(cuStreamWaitEvent, driver_succeed)

REFUSE(cuDriverGetVersion)
REFUSE(cuEventElapsedTime)
REFUSE(cuGetErrorName)
REFUSE(cuGetErrorString)
REFUSE(cuGraphAddEmptyNode)
REFUSE(cuGraphAddEventRecordNode)
REFUSE(cuGraphAddKernelNode)
REFUSE(cuGraphAddMemcpyNode)
REFUSE(cuGraphAddMemsetNode)
REFUSE(cuGraphCreate)
REFUSE(cuGraphDestroy)
REFUSE(cuGraphExecDestroy)
REFUSE(cuGraphGetNodes)
REFUSE(cuGraphInstantiate)
REFUSE(cuGraphLaunch)
REFUSE(cuMemPoolGetAttribute)

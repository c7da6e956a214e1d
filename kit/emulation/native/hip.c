// Stands in for libamdhip64.so.
#include "driver.h"

int hipDeviceGetAttribute(int *value, int attribute) {
  switch (attribute) {
    case 9:   // concurrent managed access
    case 88:  // memory pools
      return driver_answer_one(value);
    case 26 ... 28:  // the largest workgroup, by axis
      *value = MAX_WORKGROUP_SIZE;
      return SUCCESS;
    case 74:  // shared memory: the compiler has already held kernels to their target's limit
      *value = MAX_SHARED_BYTES;
      return SUCCESS;
  }
  fault("HIP device attribute %d", attribute);
}

EXPORT(hipGetDeviceCount, driver_answer_one)
EXPORT(hipDeviceGet, driver_answer_zero)
EXPORT(hipFuncGetAttribute, driver_answer_zero)
EXPORT(hipDeviceGetName, driver_device_name)
EXPORT(hipDeviceGetUuid, driver_device_uuid)
EXPORT(hipMalloc, driver_allocate)
EXPORT(hipMallocAsync, driver_allocate)
EXPORT(hipMallocFromPoolAsync, driver_allocate)
EXPORT(hipMallocManaged, driver_allocate)
EXPORT(hipHostMalloc, driver_allocate)
EXPORT(hipFree, driver_free)
EXPORT(hipFreeAsync, driver_free)
EXPORT(hipHostFree, driver_free)
EXPORT(hipHostRegister, driver_register)
EXPORT(hipHostUnregister, driver_unregister)
EXPORT(hipHostGetDevicePointer, driver_device_pointer)
EXPORT(hipMemcpy, driver_copy)
EXPORT(hipMemcpyAsync, driver_copy)
EXPORT(hipMemcpyHtoDAsync, driver_copy)
EXPORT(hipMemset, driver_fill_8)
EXPORT(hipMemsetAsync, driver_fill_8)
EXPORT(hipMemsetD8Async, driver_fill_8)
EXPORT(hipMemsetD16Async, driver_fill_16)
EXPORT(hipMemsetD32Async, driver_fill_32)
EXPORT(hipLaunchHostFunc, driver_call_host)
EXPORT(hipModuleGetGlobal, driver_find_global)
EXPORT(hipModuleGetFunction, driver_find_kernel)
EXPORT(hipModuleLaunchKernel, driver_launch)
EXPORT(hipCtxGetCurrent, driver_create_handle)
EXPORT(hipDevicePrimaryCtxRetain, driver_create_handle)
EXPORT(hipEventCreate, driver_create_handle)
EXPORT(hipEventCreateWithFlags, driver_create_handle)
EXPORT(hipMemPoolCreate, driver_create_handle)
EXPORT(hipModuleLoadData, driver_create_handle)
EXPORT(hipModuleLoadDataEx, driver_create_handle)
EXPORT(hipStreamCreateWithFlags, driver_create_handle)
EXPORT(hipCtxPopCurrent, driver_succeed)
EXPORT(hipCtxPushCurrent, driver_succeed)
EXPORT(hipCtxSetCurrent, driver_succeed)
EXPORT(hipDevicePrimaryCtxRelease, driver_succeed)
EXPORT(hipEventDestroy, driver_succeed)
EXPORT(hipEventQuery, driver_succeed)
EXPORT(hipEventRecord, driver_succeed)
EXPORT(hipEventSynchronize, driver_succeed)
EXPORT(hipFuncSetAttribute, driver_succeed)
EXPORT(hipGetLastError, driver_succeed)
EXPORT(hipInit, driver_succeed)
EXPORT(hipMemPoolDestroy, driver_succeed)
EXPORT(hipMemPoolSetAttribute, driver_succeed)
EXPORT(hipMemPoolTrimTo, driver_succeed)
EXPORT(hipMemPrefetchAsync, driver_succeed)
EXPORT(hipModuleUnload, driver_succeed)
EXPORT(hipSetDevice, driver_succeed)
EXPORT(hipStreamDestroy, driver_succeed)
EXPORT(hipStreamSynchronize, driver_succeed)
EXPORT(hipStreamWaitEvent, driver_succeed)

REFUSE(hipDeviceCanAccessPeer)
REFUSE(hipDeviceEnablePeerAccess)
REFUSE(hipDrvGraphAddMemcpyNode)
REFUSE(hipEventElapsedTime)
REFUSE(hipGetDeviceProperties)
REFUSE(hipGetErrorName)
REFUSE(hipGetErrorString)
REFUSE(hipGraphAddEmptyNode)
REFUSE(hipGraphAddEventRecordNode)
REFUSE(hipGraphAddKernelNode)
REFUSE(hipGraphAddMemsetNode)
REFUSE(hipGraphCreate)
REFUSE(hipGraphDestroy)
REFUSE(hipGraphExecDestroy)
REFUSE(hipGraphInstantiate)
REFUSE(hipGraphLaunch)
REFUSE(hipLaunchKernel)
REFUSE(hipMemPoolGetAttribute)

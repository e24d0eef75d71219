// The CUDA driver's functions that an export calls.
#pragma once

#include <stddef.h>
#include <stdint.h>

enum { kPlaitDriverFunctionCount = 16 };

// In the order of the names in gpu_driver.c, with the prototypes of CUDA 12.0. Each returns a CUresult.
union PlaitDriver {
  void* addresses[kPlaitDriverFunctionCount];
  struct {
    int (*get_device)(int* device);
    int (*get_attribute)(int* value, int attribute, int device);
    int (*load_library)(void** library, const void* image, void* jit_options, void* jit_values,
                        unsigned jit_count, void* options, void* values, unsigned count);
    int (*unload_library)(void* library);
    int (*get_kernel)(void** kernel, void* library, const char* name);
    int (*get_global)(uint64_t* address, size_t* bytes, void* library, const char* name);
    int (*copy)(uint64_t to, uint64_t from, size_t bytes, void* stream);
    int (*set_bytes)(uint64_t to, unsigned char value, size_t bytes, void* stream);
    int (*download)(void* to, uint64_t from, size_t bytes, void* stream);
    int (*wait)(void* stream);
    int (*launch)(void* kernel, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
                  unsigned block_y, unsigned block_z, unsigned shared_bytes, void* stream, void** arguments,
                  void** extra);
    int (*allocate)(uint64_t* address, size_t bytes);
    int (*deallocate)(uint64_t address);
    int (*upload)(uint64_t to, const void* from, size_t bytes, void* stream);
    int (*wait_for_context)(void);
    int (*set_kernel_attribute)(int attribute, int value, void* kernel, int device);
  };
};

// Returns kPlaitOk or kPlaitNoDriver. Only the first success looks the functions up.
int plait_open_driver(union PlaitDriver* driver);

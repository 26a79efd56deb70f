// As binding.cpp, for a CUDA kernel.

#include "providers/kit/gpu_binding.h"

#include "providers/kit/bound.h"

namespace tunerd::plugin {
namespace {

constinit GpuBinding binding(&bound_problem, bound_config.data());

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

const char* tunerd_kernel_error() {
  return GpuBinding::error();
}

int tunerd_kernel_check() {
  return binding.check();
}

size_t tunerd_kernel_packed_bytes() {
  return binding.bytes(tunerd_plugin_packed_bytes);
}

size_t tunerd_kernel_workspace_bytes() {
  return binding.bytes(tunerd_plugin_workspace_bytes);
}

int tunerd_kernel_pack(const void* w, void* packed, void* stream) {
  return binding.pack(w, packed, stream);
}

int tunerd_kernel_0(const void* x, const void* packed, void* y, void* workspace, void* stream) {
  return binding.call(x, packed, {}, y, workspace, stream);
}

int tunerd_kernel_1(const void* x, const void* packed, const void* operand, void* y, void* workspace,
                    void* stream) {
  return binding.call(x, packed, {operand}, y, workspace, stream);
}

int tunerd_kernel_2(const void* x, const void* packed, const void* first, const void* second, void* y,
                    void* workspace, void* stream) {
  return binding.call(x, packed, {first, second}, y, workspace, stream);
}
}
#pragma GCC visibility pop

}  // namespace tunerd::plugin

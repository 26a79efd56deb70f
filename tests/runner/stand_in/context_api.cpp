// The stand-in's entry points for contexts, other than the primary ones' in device_api.cpp.

#include <algorithm>
#include <utility>

#include "tests/runner/stand_in/capture.h"

using namespace tunerd::stand_in;

namespace {

// The contexts beneath the current one.
thread_local std::vector<Gpu*> pushed_down;

Gpu* context_at(CUcontext handle) {
  for (Gpu* gpu : all_contexts()) {
    if (reinterpret_cast<CUcontext>(gpu) == handle) return gpu;
  }
  throw Refusal{CUDA_ERROR_INVALID_CONTEXT};
}

void push(Gpu* gpu) {
  pushed_down.push_back(std::exchange(current_gpu(), gpu));
}

void pop() {
  current_gpu() = pushed_down.empty() ? nullptr : pushed_down.back();
  if (!pushed_down.empty()) pushed_down.pop_back();
}

}  // namespace

extern "C" {

// By its versioned name, since CUDA 13's header gives cuCtxCreate more parameters. It takes the handle of a
// context that has ended if there is one, as an allocator may.
CUresult cuCtxCreate_v2(CUcontext* handle, unsigned flags, CUdevice device) {
  return when_initialised([&] {
    require(handle != nullptr && flags == 0);
    require(device >= 0 && device < std::ssize(process().gpus), CUDA_ERROR_INVALID_DEVICE);
    std::list<Gpu>& made = process().made_contexts;
    Gpu fresh(*process().settings, process().settings->visible[device]);
    fresh.retains = 1;
    const auto ended = std::ranges::find(made, 0, &Gpu::retains);
    Gpu& gpu = ended != made.end() ? * ended = std::move(fresh) : made.emplace_back(std::move(fresh));
    push(&gpu);
    *handle = reinterpret_cast<CUcontext>(&gpu);
  });
}

CUresult cuCtxDestroy(CUcontext handle) {
  return when_initialised([&] {
    Gpu& gpu = object_at(process().made_contexts, handle, CUDA_ERROR_INVALID_CONTEXT);
    require(gpu.retains > 0, CUDA_ERROR_INVALID_CONTEXT);
    gpu = Gpu(*process().settings, gpu.number);
    if (current_gpu() == &gpu) pop();
  });
}

CUresult cuCtxSetCurrent(CUcontext handle) {
  return when_initialised([&] { current_gpu() = handle == nullptr ? nullptr : context_at(handle); });
}

CUresult cuCtxGetCurrent(CUcontext* handle) {
  return when_initialised([&] {
    require(handle != nullptr);
    *handle = reinterpret_cast<CUcontext>(current_gpu());
  });
}

CUresult cuCtxPushCurrent(CUcontext handle) {
  return when_initialised([&] { push(context_at(handle)); });
}

CUresult cuCtxPopCurrent(CUcontext* handle) {
  return when_initialised([&] {
    require(current_gpu() != nullptr, CUDA_ERROR_INVALID_CONTEXT);
    if (handle != nullptr) *handle = reinterpret_cast<CUcontext>(current_gpu());
    pop();
  });
}

CUresult cuCtxGetId(CUcontext handle, unsigned long long* id) {
  if (id == nullptr) return CUDA_ERROR_INVALID_VALUE;
  if (handle == nullptr) return in_context([&](Gpu& gpu) { *id = gpu.id; });
  return when_initialised([&] { *id = context_at(handle)->id; });
}

CUresult cuCtxGetDevice(CUdevice* device) {
  return in_context([&](Gpu& gpu) {
    require(device != nullptr);
    const std::vector<int>& visible = process().settings->visible;
    *device = static_cast<CUdevice>(std::ranges::find(visible, gpu.number) - visible.begin());
  });
}

CUresult cuCtxSynchronize() {
  return in_context([&](Gpu& gpu) {
    require_no_capture_in(gpu);
    gpu.drain();
  });
}

CUresult cuStreamGetCtx(CUstream handle, CUcontext* context) {
  if (context == nullptr) return CUDA_ERROR_INVALID_VALUE;
  if (handle == nullptr) return in_context([&](Gpu& gpu) { *context = reinterpret_cast<CUcontext>(&gpu); });
  return when_initialised([&] {
    for (Gpu* gpu : all_contexts()) {
      for (Stream& stream : gpu->streams) {
        if (reinterpret_cast<CUstream>(&stream) != handle) continue;
        *context = reinterpret_cast<CUcontext>(gpu);
        return;
      }
    }
    throw Refusal{CUDA_ERROR_INVALID_HANDLE};
  });
}

}  // extern "C"

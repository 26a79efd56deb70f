// The stand-in's entry points for errors, devices and primary contexts, and its NVML. The macros of cuda.h
// give them their versioned names.

#include <algorithm>
#include <cstdio>
#include <cstring>

#include "tests/runner/stand_in/gpu.h"

using namespace tunerd::stand_in;

namespace {

struct ErrorText {
  CUresult result;
  const char* name;
  const char* meaning;
};

#define ERROR_TEXT(result, meaning) \
  ErrorText {                       \
    result, #result, meaning        \
  }
constexpr std::array error_texts{
    ERROR_TEXT(CUDA_SUCCESS, "no error"),
    ERROR_TEXT(CUDA_ERROR_INVALID_VALUE, "invalid argument"),
    ERROR_TEXT(CUDA_ERROR_OUT_OF_MEMORY, "out of memory"),
    ERROR_TEXT(CUDA_ERROR_NOT_INITIALIZED, "initialization error"),
    ERROR_TEXT(CUDA_ERROR_NO_DEVICE, "no CUDA-capable device is detected"),
    ERROR_TEXT(CUDA_ERROR_INVALID_DEVICE, "invalid device ordinal"),
    ERROR_TEXT(CUDA_ERROR_INVALID_IMAGE, "device kernel image is invalid"),
    ERROR_TEXT(CUDA_ERROR_INVALID_CONTEXT, "invalid device context"),
    ERROR_TEXT(CUDA_ERROR_NO_BINARY_FOR_GPU, "no kernel image is available for execution on the device"),
    ERROR_TEXT(CUDA_ERROR_INVALID_HANDLE, "invalid resource handle"),
    ERROR_TEXT(CUDA_ERROR_NOT_FOUND, "named symbol not found"),
    ERROR_TEXT(CUDA_ERROR_NOT_READY, "device not ready"),
    ERROR_TEXT(CUDA_ERROR_ILLEGAL_ADDRESS, "an illegal memory access was encountered"),
    ERROR_TEXT(CUDA_ERROR_LAUNCH_TIMEOUT, "the launch timed out and was terminated"),
    ERROR_TEXT(CUDA_ERROR_CONTEXT_IS_DESTROYED, "context is destroyed"),
    ERROR_TEXT(CUDA_ERROR_MISALIGNED_ADDRESS, "misaligned address"),
    ERROR_TEXT(CUDA_ERROR_LAUNCH_FAILED, "unspecified launch failure"),
    ERROR_TEXT(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, "operation not permitted when stream is capturing"),
    ERROR_TEXT(CUDA_ERROR_STREAM_CAPTURE_INVALIDATED,
               "operation failed due to a previous error during capture"),
    ERROR_TEXT(CUDA_ERROR_STREAM_CAPTURE_IMPLICIT, "the legacy stream would depend on a capturing stream"),
    ERROR_TEXT(CUDA_ERROR_UNKNOWN, "unknown error")};

CUresult tell_error(CUresult result, const char* ErrorText::* part, const char** text) {
  if (text == nullptr) return CUDA_ERROR_INVALID_VALUE;
  const auto* known = std::ranges::find(error_texts, result, &ErrorText::result);
  *text = known == error_texts.end() ? nullptr : known->*part;
  return *text == nullptr ? CUDA_ERROR_INVALID_VALUE : CUDA_SUCCESS;
}

CUresult on_device(CUdevice device, const void* output, const std::function<void(Gpu&)>& body) {
  return when_initialised([&] {
    require(output != nullptr);
    require(device >= 0 && device < std::ssize(process().gpus), CUDA_ERROR_INVALID_DEVICE);
    body(*std::next(process().gpus.begin(), device));
  });
}

int attribute_value(CUdevice_attribute attribute) {
  const int sm = process().settings->architecture.cuda.sm;
  switch (attribute) {
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR:
      return sm / 10;
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR:
      return sm % 10;
    case CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE:
      return Gpu::cache_bytes;
    case CU_DEVICE_ATTRIBUTE_CLOCK_RATE:
      return 1000 * Gpu::megahertz;
    default:
      throw Refusal{CUDA_ERROR_INVALID_VALUE};
  }
}

}  // namespace

extern "C" {

CUresult cuGetErrorName(CUresult result, const char** text) {
  return tell_error(result, &ErrorText::name, text);
}

CUresult cuGetErrorString(CUresult result, const char** text) {
  return tell_error(result, &ErrorText::meaning, text);
}

CUresult cuDriverGetVersion(int* version) {
  return answer([&] {
    require(version != nullptr);
    *version = static_cast<int>(number_setting("TUNERD_STAND_IN_VERSION", CUDA_VERSION));
  });
}

CUresult cuInit(unsigned flags) {
  return answer([&] {
    require(flags == 0);
    if (process().settings) return;
    const Settings settings = Settings::from_environment();
    require(!settings.visible.empty(), CUDA_ERROR_NO_DEVICE);
    process().settings = settings;
    for (const int number : settings.visible) process().gpus.emplace_back(*process().settings, number);
  });
}

CUresult cuDeviceGetCount(int* count) {
  return on_device(0, count, [&](Gpu&) { *count = static_cast<int>(process().gpus.size()); });
}

CUresult cuDeviceGet(CUdevice* device, int ordinal) {
  return on_device(ordinal, device, [&](Gpu&) { *device = ordinal; });
}

CUresult cuDeviceGetName(char* name, int length, CUdevice device) {
  return on_device(device, name, [&](Gpu&) {
    require(length > 0);
    std::snprintf(name, length, "Stand-in %s (simulated times)",
                  process().settings->architecture.name.c_str());
  });
}

CUresult cuDeviceGetUuid_v2(CUuuid* uuid, CUdevice device) {
  return on_device(device, uuid, [&](Gpu& gpu) {
    *uuid = {};
    uuid->bytes[0] = static_cast<char>(gpu.number);
    uuid->bytes[15] = static_cast<char>(0xa5);
  });
}

CUresult cuDeviceTotalMem(size_t* bytes, CUdevice device) {
  return on_device(device, bytes, [&](Gpu&) { *bytes = process().settings->memory_bytes; });
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice device) {
  return on_device(device, value, [&](Gpu&) { *value = attribute_value(attribute); });
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice device) {
  return on_device(device, static_cast<void*>(context), [&](Gpu& gpu) {
    require(process().sticky == CUDA_SUCCESS, process().sticky);
    ++gpu.retains;
    *context = reinterpret_cast<CUcontext>(&gpu);
  });
}

CUresult cuDevicePrimaryCtxRelease(CUdevice device) {
  return on_device(device, &device, [&](Gpu& gpu) {
    require(gpu.retains > 0, CUDA_ERROR_INVALID_CONTEXT);
    if (--gpu.retains == 0) gpu = Gpu(*process().settings, gpu.number);
  });
}

CUresult cuDevicePrimaryCtxReset(CUdevice device) {
  return on_device(device, &device, [&](Gpu& gpu) {
    const int retains = gpu.retains;
    gpu = Gpu(*process().settings, gpu.number);
    gpu.retains = retains;
  });
}

int nvmlInit_v2() {
  return 0;
}

int nvmlDeviceGetHandleByUUID(const char* uuid, void** handle) {
  return when_initialised([&] {
    const auto gpu =
        std::ranges::find(process().gpus, uuid, [](const Gpu& each) { return uuid_text(each.number); });
    require(gpu != process().gpus.end());
    *handle = &*gpu;
  });
}

int nvmlDeviceGetClockInfo(void* handle, int, unsigned* megahertz) {
  return when_initialised([&] {
    object_at(process().gpus, handle);
    *megahertz = static_cast<unsigned>(number_setting("TUNERD_STAND_IN_MEGAHERTZ", Gpu::megahertz));
  });
}

int nvmlDeviceGetCurrentClocksEventReasons(void* handle, unsigned long long* reasons) {
  return when_initialised([&] {
    object_at(process().gpus, handle);
    *reasons = number_setting("TUNERD_STAND_IN_CLOCK_REASONS", 4);
  });
}

}  // extern "C"

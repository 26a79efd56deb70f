#include "runner/cuda/throttle_watch.h"

#include <dlfcn.h>

#include <filesystem>

#include "runner/cuda/context.h"

namespace tunerd::cuda {
namespace {

constexpr int multiprocessor_clock = 1;
// Hardware slowdown, software and hardware thermal slowdown, and power brake. A mere power cap is the normal
// state of a busy GPU, and counts only by what it does to the clock.
constexpr unsigned long long slowdown_reasons = 0x08 | 0x20 | 0x40 | 0x80;
constexpr unsigned long long idle = 0x01;
constexpr unsigned long long set_by_operator = 0x02;
constexpr unsigned long long power_cap = 0x04;
constexpr double lowest_share_of_normal = 0.75;

// From the folder of the driver, if that was named with one: the two must match.
void* open_nvml() {
  const std::filesystem::path file =
      std::filesystem::path(Driver::get().file).replace_filename("libnvidia-ml.so.1");
  void* library = dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) return nullptr;
  const auto initialise = reinterpret_cast<int (*)()>(dlsym(library, "nvmlInit_v2"));
  return initialise != nullptr && initialise() == 0 ? library : nullptr;
}

}  // namespace

ThrottleWatch::ThrottleWatch(CUdevice device) {
  static void* const nvml = open_nvml();
  if (nvml == nullptr) return;
  const auto find_gpu =
      reinterpret_cast<int (*)(const char*, void**)>(dlsym(nvml, "nvmlDeviceGetHandleByUUID"));
  read_clock_ = reinterpret_cast<decltype(read_clock_)>(dlsym(nvml, "nvmlDeviceGetClockInfo"));
  for (const char* symbol :
       {"nvmlDeviceGetCurrentClocksEventReasons", "nvmlDeviceGetCurrentClocksThrottleReasons"}) {
    if (read_reasons_ == nullptr)
      read_reasons_ = reinterpret_cast<decltype(read_reasons_)>(dlsym(nvml, symbol));
  }
  void* gpu = nullptr;
  unsigned megahertz = 0;
  if (find_gpu == nullptr || read_clock_ == nullptr || find_gpu(identity_of(device).c_str(), &gpu) != 0 ||
      read_clock_(gpu, multiprocessor_clock, &megahertz) != 0) {
    return;
  }
  gpu_ = gpu;
  normal_megahertz_ = attribute_of(device, CU_DEVICE_ATTRIBUTE_CLOCK_RATE) / 1000.0;
}

bool ThrottleWatch::throttled() const {
  if (!works()) return false;
  unsigned long long reasons = 0;
  if (read_reasons_ == nullptr || read_reasons_(gpu_, &reasons) != 0) reasons = power_cap;
  if ((reasons & slowdown_reasons) != 0) return true;
  // Clocks that an operator has fixed are steady however low they are. Locked ones may show no reason at all.
  const bool may_vary = (reasons & power_cap) != 0 || (reasons & (idle | set_by_operator)) == idle;
  unsigned megahertz = 0;
  return may_vary && read_clock_(gpu_, multiprocessor_clock, &megahertz) == 0 &&
         megahertz < lowest_share_of_normal * normal_megahertz_;
}

}  // namespace tunerd::cuda

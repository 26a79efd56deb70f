#pragma once

// A process gets the stand-in driver from TUNERD_CUDA_DRIVER=BUILD/stand_in/libcuda.so.1 (CMake target
// stand_in_driver). Its other settings are environment variables too, each starting with TUNERD_STAND_IN_:
//
//   ARCHITECTURE  Of its GPUs; sm_75 unless given.
//   DEVICES       How many GPUs there are, from 0 to 10; 1 unless given.
//   MEMORY        Bytes on each; 2 GiB unless given.
//   VERSION       What cuDriverGetVersion answers; that of cuda.h unless given.
//   MEGAHERTZ     The clock that NVML reports, read at each query. 1500 is normal.
//   CLOCK_REASONS NVML's mask of why the clock is low, read at each query; 4, a power cap, unless given.
//   FAULT         illegal_address:N or hang:N. The Nth distinct cubin that is loaded, counting from 1, loads
//                 well and then faults or hangs whenever it runs. Needs MODULE_LIST.
//   MODULE_LIST   A file, absent or empty at first, in which processes list the cubins that they have loaded.
//                 It keeps the count across restarts, so the Nth cubin stays the only one that fails.
//   KERNELS       A folder in which a runner leaves each cubin with its PTX. A program that is linked with an
//                 export needs the same folder, and BUILD/stand_in in LD_LIBRARY_PATH.
//   WATCHDOG      If 1, a hang ends in CUDA_ERROR_LAUNCH_TIMEOUT. Otherwise it lasts until the process ends.
//
// CUDA_VISIBLE_DEVICES and CUDA_LAUNCH_BLOCKING mean what they mean to NVIDIA's driver.

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "schedules/architecture.h"

namespace tunerd::stand_in {

enum class PlantedFault { none, illegal_address, hang };

struct Settings {
  Architecture architecture;
  int64_t memory_bytes = 0;
  std::vector<int> visible;  // The GPUs' own numbers, in the order in which the process sees them.
  bool watchdog = false;
  bool launches_block = false;
  PlantedFault fault = PlantedFault::none;
  int64_t faulty_module = 0;
  std::string module_list;

  // Throws InputError.
  static Settings from_environment();
  // Counts the cubin among the distinct ones that were loaded, and says what is to happen when it runs.
  PlantedFault fault_for(std::string_view cubin) const;
};

int64_t number_setting(const char* name, int64_t otherwise);
// Empty if there is none. It can be asked before cuInit.
std::string kernel_folder();
// As nvidia-smi would print it.
std::string uuid_text(int gpu);

}  // namespace tunerd::stand_in

#include <algorithm>
#include <array>

#include "base/text.h"
#include "explain/peaks.h"

namespace tunerd::explain {
namespace {

// NVIDIA's figures at the boost clock, with no sparsity. Those of tensor cores are for sums in f32 or int32.
struct Gpu {
  const char* name;
  double f32_tflops;
  double f16_tflops;
  bool has_bf16;
  double int8_tops;
  double gigabytes;
};

constexpr std::array<Gpu, 26> gpus{{
    {"Tesla V100-PCIE-16GB", 14, 112, false, 0, 900},
    {"Tesla V100-PCIE-32GB", 14, 112, false, 0, 900},
    {"Tesla V100-SXM2-16GB", 15.7, 125, false, 0, 900},
    {"Tesla V100-SXM2-32GB", 15.7, 125, false, 0, 900},
    {"Tesla T4", 8.1, 65, false, 130, 320},
    {"A100-PCIE-40GB", 19.5, 312, true, 624, 1555},
    {"A100-SXM4-40GB", 19.5, 312, true, 624, 1555},
    {"A100 80GB PCIe", 19.5, 312, true, 624, 1935},
    {"A100-SXM4-80GB", 19.5, 312, true, 624, 2039},
    {"A10", 31.2, 125, true, 250, 600},
    {"A40", 37.4, 149.7, true, 299.3, 696},
    {"L4", 30.3, 121, true, 242, 300},
    {"L40", 90.5, 181, true, 362, 864},
    {"L40S", 91.6, 362, true, 733, 864},
    {"H100 PCIe", 51.2, 756, true, 1513, 2000},
    {"H100 80GB HBM3", 66.9, 989.4, true, 1978.9, 3350},
    {"H200", 66.9, 989.4, true, 1978.9, 4800},
    {"RTX A4000", 19.2, 76.7, true, 153.4, 448},
    {"RTX A5000", 27.8, 111.1, true, 222.2, 768},
    {"RTX A6000", 38.7, 154.8, true, 309.7, 768},
    {"RTX 6000 Ada Generation", 91.1, 364.2, true, 728.5, 960},
    {"GeForce RTX 3070", 20.3, 40.6, true, 162.6, 448},
    {"GeForce RTX 3090", 35.6, 71, true, 284, 936},
    {"GeForce RTX 4080", 48.7, 97.5, true, 389.9, 716.8},
    {"GeForce RTX 4090", 82.6, 165.2, true, 660.6, 1008},
    {"GeForce RTX 5090", 104.8, 209.5, true, 838, 1792},
}};

}  // namespace

Peaks gpu_peaks(const std::string& model, DType type) {
  const auto gpu = std::ranges::find_if(
      gpus, [&](const Gpu& known) { return model == known.name || model == concat("NVIDIA ", known.name); });
  if (gpu == gpus.end()) {
    const Peak unknown{0, "the table of GPUs lacks " + model};
    return {unknown, unknown};
  }
  const std::string sheet = concat("NVIDIA's figure for the ", gpu->name);
  Peak operations{gpu->f32_tflops * 1e12, sheet + ", f32 without tensor cores"};
  if (type == DType::int8 && gpu->int8_tops == 0) {
    operations = {0, concat("the table of GPUs has no int8 figure for the ", gpu->name)};
  } else if (type == DType::int8) {
    operations = {gpu->int8_tops * 1e12, sheet + ", dense int8 on tensor cores"};
  } else if (type == DType::f16 || (type == DType::bf16 && gpu->has_bf16)) {
    operations = {gpu->f16_tflops * 1e12,
                  concat(sheet, ", dense ", name_of(type), " on tensor cores with f32 sums")};
  }
  return {operations, {gpu->gigabytes * 1e9, sheet}};
}

}  // namespace tunerd::explain

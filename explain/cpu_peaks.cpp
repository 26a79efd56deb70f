#include "explain/peaks.h"

#include <algorithm>
#include <cstring>
#include <ctime>
#include <functional>
#include <map>
#include <vector>

#include "base/text.h"
#include "schedules/architecture.h"

namespace tunerd::explain {
namespace {

using Loop = void (*)(int64_t turns);
constexpr int steps_in_a_turn = 12;

// Twelve independent sums keep any processor's multipliers full. Registers 12 to 15 are operands and scratch.
#if defined(__x86_64__)
#define TUNERD_LOOP(prefix, step, suffix)                                                                  \
  [](int64_t turns) {                                                                                      \
    asm volatile(".irp r,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15\n" prefix                                   \
                 "\n.endr\n1:\n.irp r,0,1,2,3,4,5,6,7,8,9,10,11\n" step "\n.endr\ndec %0\njnz 1b\n" suffix \
                 : "+r"(turns)                                                                             \
                 :                                                                                         \
                 : "cc", "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7", "xmm8", "xmm9",   \
                   "xmm10", "xmm11", "xmm12", "xmm13", "xmm14", "xmm15");                                  \
  }
#else
#define TUNERD_LOOP(prefix, step, suffix) nullptr
#endif
#define TUNERD_WIDE_LOOP(step) TUNERD_LOOP("vpxor %%xmm\\r, %%xmm\\r, %%xmm\\r", step, "vzeroupper")
#define TUNERD_SUMS(instruction, v) TUNERD_WIDE_LOOP(instruction " %%" v "14, %%" v "15, %%" v "\\r")
#define TUNERD_PAIRS(v) \
  TUNERD_WIDE_LOOP("vpmaddwd %%" v "14, %%" v "15, %%" v "13\nvpaddd %%" v "13, %%" v "\\r, %%" v "\\r")
#define TUNERD_SSE_LOOP(multiply, add)   \
  TUNERD_LOOP("pxor %%xmm\\r, %%xmm\\r", \
              "movaps %%xmm14, %%xmm13\n" multiply " %%xmm15, %%xmm13\n" add " %%xmm13, %%xmm\\r", "")

// The fastest way in which an instruction set multiplies and adds one vector of a type.
struct Step {
  const char* name;
  int products_in_a_lane;
  int instructions;
  Loop loop;
};

Step step_of(const Architecture& architecture, DType type) {
  const int lanes = architecture.vector_lanes;
  const NarrowTypes& has = architecture.narrow;
  if (architecture.name.starts_with("neon"))
    return type == DType::int8 && has.dot_int8 ? Step{"sdot", 4, 1} : Step{"fmla", 1, 1};
  if (type == DType::int8 && has.dot_unsigned) {
    return {
        "vpdpbusd", 4, 1,
        lanes == 16 ? Loop(TUNERD_SUMS("vpdpbusd", "zmm")) : Loop(TUNERD_SUMS("%{vex%} vpdpbusd", "ymm"))};
  }
  if (type == DType::int8) {
    return {"pmaddwd and paddd", 2, 2,
            lanes == 16  ? Loop(TUNERD_PAIRS("zmm"))
            : lanes == 8 ? Loop(TUNERD_PAIRS("ymm"))
                         : Loop(TUNERD_SSE_LOOP("pmaddwd", "paddd"))};
  }
  if (type == DType::bf16 && has.dot_bf16) return {"vdpbf16ps", 2, 1, TUNERD_SUMS("vdpbf16ps", "zmm")};
  if (lanes == 4) return {"mulps and addps", 1, 2, TUNERD_SSE_LOOP("mulps", "addps")};
  return {"f32 FMA", 1, 1,
          lanes == 16 ? Loop(TUNERD_SUMS("vfmadd231ps", "zmm")) : Loop(TUNERD_SUMS("vfmadd231ps", "ymm"))};
}

// On the thread's own clock, as a runner times a kernel.
double least_seconds(int runs, const std::function<void()>& run) {
  const auto now = [] {
    timespec time{};
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_nsec) * 1e-9;
  };
  double least = 1e9;
  for (int i = 0; i < runs; ++i) {
    const double start = now();
    run();
    least = std::min(least, std::max(now() - start, 1e-9));
  }
  return least;
}

std::string for_threads(int64_t threads) {
  return threads > 1 ? concat(" on one thread, times ", threads) : "";
}

Peak measured_operations(const CpuUse& use) {
  constexpr int64_t turns = 200'000;
  const Architecture& architecture = architecture_named(use.architecture);
  Peak peak{0, "only an x86-64 processor's arithmetic is measured"};
  // Some processors have instructions for a small type that are slower than widening it.
  for (const DType type : {use.type, is_integer(use.type) ? use.type : DType::f32}) {
    const Step step = step_of(architecture, type);
    if (step.loop == nullptr) continue;
    static thread_local std::map<Loop, double> seconds;
    if (!seconds.contains(step.loop)) seconds[step.loop] = least_seconds(40, [&] { step.loop(turns); });
    const int64_t operations =
        2 * turns * steps_in_a_turn * architecture.vector_lanes * step.products_in_a_lane;
    if (const double rate = static_cast<double>(operations * use.threads) / seconds[step.loop];
        rate > peak.per_second) {
      peak = {rate, concat("measured on this host just now: ", step.name, " on ",
                           32 * architecture.vector_lanes, "-bit registers", for_threads(use.threads))};
    }
  }
  return peak;
}

Peak measured_bytes(const CpuUse& use, int64_t bytes) {
  constexpr int64_t bytes_in_a_run = 8 << 20;
  const std::vector<char> buffer(bytes, 1);
  const int64_t passes = std::max<int64_t>(bytes_in_a_run / bytes, 1);
  // The C library's search reads with wide vectors, and does little else.
  const double seconds = least_seconds(bytes > 8 * bytes_in_a_run ? 3 : 8, [&] {
    for (int64_t pass = 0; pass < passes; ++pass) {
      const void* found = std::memchr(buffer.data(), 0, buffer.size());
      asm volatile("" : : "r"(found) : "memory");
    }
  });
  return {static_cast<double>(bytes * passes * use.threads) / seconds,
          concat("measured on this host just now: reading ", format_bytes(static_cast<double>(bytes)),
                 " again and again", for_threads(use.threads))};
}

}  // namespace

Peaks nominal_cpu_peaks(const std::string& model, const CpuUse& use) {
  const std::string remedy = "; `tune explain` on a host with this processor measures it";
  const size_t at = model.find("@ ");
  const size_t unit = model.find("GHz", at);
  const std::optional<double> gigahertz =
      unit == std::string::npos ? std::nullopt : parse_real(model.substr(at + 2, unit - at - 2));
  Peaks peaks{{0, "the processor's name gives no clock" + remedy}, {0, "it depends on the host" + remedy}};
  if (!gigahertz || *gigahertz <= 0) return peaks;
  constexpr int units = 2;
  const Architecture& architecture = architecture_named(use.architecture);
  const Step step = step_of(architecture, use.type);
  peaks.operations = {*gigahertz * 1e9 * units * 2 * architecture.vector_lanes * step.products_in_a_lane /
                          step.instructions * static_cast<double>(use.threads),
                      concat("nominal: ", step.name, " on ", 32 * architecture.vector_lanes,
                             "-bit registers, two instructions a cycle, at the ", *gigahertz,
                             " GHz of the processor's name", for_threads(use.threads))};
  return peaks;
}

Peaks measured_cpu_peaks(const CpuUse& use, int64_t warm_bytes) {
  // More than the caches that one thread gets, on all but a few processors.
  constexpr int64_t most_bytes = 256 << 20;
  constexpr int64_t fewest_bytes = 4096;
  const bool fits_caches = warm_bytes > 0 && warm_bytes < most_bytes;
  return {measured_operations(use),
          measured_bytes(use, fits_caches ? std::max(warm_bytes / use.threads, fewest_bytes) : most_bytes),
          fits_caches};
}

}  // namespace tunerd::explain

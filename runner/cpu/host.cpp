#include "runner/cpu/host.h"

#include <sys/auxv.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <map>

#include "base/cores.h"
#include "base/error.h"
#include "base/host_memory.h"
#include "base/text.h"

namespace tunerd {
namespace {

std::string processor_model() {
  std::map<std::string, std::string> fields;
  std::ifstream cpuinfo("/proc/cpuinfo");
  for (std::string line; std::getline(cpuinfo, line) && !line.empty();) {
    const size_t colon = line.find(':');
    if (colon != std::string::npos) fields.emplace(trim(line.substr(0, colon)), trim(line.substr(colon + 1)));
  }
  if (!fields.contains("model name"))
    return concat("Arm ", fields["CPU implementer"], ' ', fields["CPU part"]);
  // Virtual machines give several generations one name, so the numbers are part of the model.
  return concat(fields["model name"], " (", fields["cpu family"], '.', fields["model"], ')');
}

}  // namespace

std::vector<std::string> host_architectures() {
#if defined(__x86_64__)
  std::vector<std::string> names;
  const bool avx2 = __builtin_cpu_supports("x86-64-v3");
  const bool avx512 = __builtin_cpu_supports("x86-64-v4");
  const bool avx512vnni = avx512 && __builtin_cpu_supports("avx512vnni");
  if (avx512vnni && __builtin_cpu_supports("avx512bf16")) names.emplace_back("avx512bf16");
  if (avx512vnni) names.emplace_back("avx512vnni");
  if (avx512) names.emplace_back("avx512");
  if (avx2 && __builtin_cpu_supports("avxvnni")) names.emplace_back("avxvnni");
  if (avx2) names.emplace_back("avx2");
  names.emplace_back("sse2");
  return names;
#elif defined(__aarch64__)
  if ((getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0) return {"neondot", "neon"};
  return {"neon"};
#else
#error "The CPU device needs x86-64 or AArch64."
#endif
}

DeviceInfo describe_host(const std::string& architecture) {
  const std::vector<std::string> available = host_architectures();
  const std::string chosen = architecture.empty() ? available.front() : architecture;
  if (std::ranges::find(available, chosen) == available.end()) {
    throw InputError(concat("--target cpu:", chosen, ": this processor runs only ", join(available, ", ")));
  }
  return {.kind = "cpu",
          .model = concat(processor_model(), ' ', chosen),
          .architecture = chosen,
          .identity = "cpu",
          .memory_bytes = host_memory_bytes(),
          .cores = usable_cores()};
}

}  // namespace tunerd

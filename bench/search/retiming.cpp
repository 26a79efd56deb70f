#include "bench/search/retiming.h"

#include <cmath>

#include "builder/cpu/compile.h"
#include "proto/config_json.h"
#include "runner/comparison.h"
#include "runner/cpu/cpu_device.h"

namespace tunerd::bench {

using namespace testing;

Outcome tune(const std::string& db, const Words& words) {
  Outcome outcome = Site().start("tune", words + Words{"--db", db, "--json"})->wait(std::chrono::hours(4));
  if (outcome.code != 0) throw std::runtime_error(outcome.err);
  return outcome;
}

void time_again(const Operator& op, std::map<std::string, double>& times) {
  constexpr int turns = 60;
  const auto device = open_cpu_device();
  const Architecture& architecture = architecture_named(device->info().architecture);
  const ConfigSpace space = op.space(architecture);
  const Problem problem = Problem::seeded(op, 1);
  std::vector<std::pair<double*, std::unique_ptr<LoadedKernel>>> kernels;
  for (auto& [config, time] : times) {
    time = INFINITY;
    const ir::Program program = space.lower(space.locate(config_from_json(config)));
    kernels.emplace_back(&time, device->load(compile_for_cpu(program, architecture), problem));
  }
  for (int turn = 0; turn < turns; ++turn) {
    for (const auto& [time, kernel] : kernels) {
      for (int call = 0; call < 4; ++call)
        *time = std::min(*time, kernel->time(1, CacheMode::warm).milliseconds);
    }
  }
}

}  // namespace tunerd::bench

#pragma once

#include "base/text.h"
#include "schedules/ir/print.h"
#include "schedules/operator.h"

namespace tunerd::testing {

// "version: fingerprint" of the configs and code of a seeded sample.
inline std::string golden(const char* architecture_name, const std::vector<Workload>& workloads) {
  const Architecture& architecture = architecture_named(architecture_name);
  std::string listings;
  for (const Workload& workload : workloads) {
    const ConfigSpace space = make_operator(workload)->space(architecture);
    Sampler sampler(space, 1);
    for (int i = 0; i < 20; ++i) {
      const std::optional<Point> point = sampler.next();
      if (!point) break;
      listings += space.config_at(*point).text() + ir::list(space.lower(*point)).text;
    }
  }
  return concat(make_operator(workloads[0])->template_version(architecture.backend), ": ",
                fingerprint(listings));
}

}  // namespace tunerd::testing

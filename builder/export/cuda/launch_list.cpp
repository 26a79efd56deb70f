#include "builder/export/cuda/launch_list.h"

#include <algorithm>

#include "base/arithmetic.h"
#include "base/artifact.h"
#include "base/error.h"
#include "providers/plugin.h"
#include "schedules/operator.h"

namespace tunerd {
namespace {

constexpr int64_t alignment = 64;

template <typename Plain>
std::string bytes_of(const Plain& value) {
  static_assert(std::has_unique_object_representations_v<Plain>, "padding would vary the bytes");
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

std::array<uint32_t, 3> narrowed(const std::array<int64_t, 3>& sizes) {
  return {static_cast<uint32_t>(sizes[0]), static_cast<uint32_t>(sizes[1]), static_cast<uint32_t>(sizes[2])};
}

// The launcher needs no more of a problem than this.
plugin::Problem problem_of(const Operator& op, const Artifact& artifact) {
  const std::vector<Step> operands = op.numerics().operands();
  plugin::Problem problem{.step_count = static_cast<int32_t>(operands.size()),
                          .sm = architecture_named(artifact.architecture).cuda.sm};
  std::ranges::copy(operands, problem.steps.begin());
  return problem;
}

}  // namespace

LauncherInput::LauncherInput(const Operator& op, const Artifact& artifact)
    : problem(bytes_of(problem_of(op, artifact))) {
  // The driver takes no length, and would read past the end of anything else.
  if (!artifact.binary.starts_with("\177ELF")) throw InputError("the kernel's binary is not a cubin");
  std::vector<Launch> launches = artifact.pack_launches;
  launches.insert(launches.end(), artifact.run_launches.begin(), artifact.run_launches.end());
  std::string bytes(sizeof(LaunchList) + launches.size() * sizeof(ListedLaunch), '\0');
  const auto append = [&](const std::string& piece) {
    const int64_t place = round_up(std::ssize(bytes), alignment);
    bytes.resize(place);
    bytes += piece;
    return place;
  };
  const int64_t w_bytes = op.inputs().at(1).bytes();
  const LaunchList list{
      .w_bytes = w_bytes,
      .tables_offset = round_up(artifact.pack_launches.empty() ? w_bytes : artifact.packed_bytes, alignment),
      .table_bytes = std::ssize(artifact.tables),
      .workspace_bytes = artifact.workspace_bytes,
      .pack_launches = std::ssize(artifact.pack_launches),
      .run_launches = std::ssize(artifact.run_launches),
      .tables_at = append(artifact.tables),
      .cubin_at = append(artifact.binary)};
  std::string head = bytes_of(list);
  for (const Launch& launch : launches) {
    int64_t allowed = 0;
    for (const Launch& other : launches) {
      if (other.kernel == launch.kernel) allowed = std::max(allowed, other.dynamic_shared_bytes);
    }
    head += bytes_of(ListedLaunch{append(launch.kernel + '\0'), narrowed(launch.grid), narrowed(launch.block),
                                  static_cast<uint32_t>(launch.dynamic_shared_bytes),
                                  static_cast<uint32_t>(allowed)});
  }
  launch_list = bytes.replace(0, head.size(), head);
  packed_bytes = list.packed_bytes();
}

}  // namespace tunerd

#pragma once

// Finds workloads among a lock file's entries. This host's devices play no part in it.

#include <optional>
#include <string>
#include <vector>

#include "cli/options.h"
#include "formats/lock/file.h"

namespace tunerd {

// The entries for the devices that --target and --device allow.
std::vector<size_t> entries_on_target(const lock::File& file, const Options& options);
// Throws InputError, listing them, if the entries are for several devices.
void expect_one_device(const lock::File& file, const std::vector<size_t>& indices);

struct LockedPart {
  pb::Part part;
  std::optional<size_t> entry;
  std::string miss;  // With no entry: the closest one, and how it differs.
};
// For the workload of the flags, or each part of --model. A sparse one needs no --weights.
std::vector<LockedPart> find_locked(const lock::File& file, const Options& options);

}  // namespace tunerd

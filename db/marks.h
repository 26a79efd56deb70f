#pragma once

// What users have said of records: pins and bans.

#include <string>
#include <vector>

#include "db/records.h"

namespace tunerd::db {

// In place of the task's earlier pin.
void pin(Connection& connection, int64_t task, int64_t record);
// Returns false if it had none.
bool unpin(Connection& connection, int64_t task);

// A ban holds whatever the key says of `deterministic`, `direct` and `cache`. It ends the config's pins.
void ban(Connection& connection, const WorkloadKey& key, const pb::Device& device, const std::string& config);
// Returns false if it was not banned.
bool unban(Connection& connection, const WorkloadKey& key, const pb::Device& device,
           const std::string& config);
std::vector<std::string> banned_configs(Connection& connection, const WorkloadKey& key,
                                        const pb::Device& device);

// Whether the config has failed on the task for good, in a trial or as a finalist.
bool has_failed(Connection& connection, int64_t task, int template_version, const std::string& config);

}  // namespace tunerd::db

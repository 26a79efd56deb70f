#pragma once

#include <string>
#include <vector>

#include "db/database.h"
#include "tuner/jobs/tuning.h"
#include "tuner/search/history.h"
#include "tuner/search/space.h"

namespace tunerd {

struct Transfer {
  History history;
  std::vector<std::string> sources;  // The flags that name each task that it draws on.
};

// The point that is nearest to another space's config. It may be illegal. Nothing if the space lacks its
// algorithm.
std::optional<Point> carried_point(const std::string& config_json, const ConfigSpace& configs,
                                   const SearchSpace& space);

// What the database knows of other tasks, for a search of this one: the same workload on another device,
// similar shapes, and the programs of any operator on this device. It leaves out what it cannot read.
Transfer transfer_to(db::Database& database, const Tuning& tuning, const SearchSpace& space);

}  // namespace tunerd

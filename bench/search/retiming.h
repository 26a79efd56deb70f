#pragma once

// What the benchmarks of whole jobs share.

#include <map>
#include <string>

#include "schedules/operator.h"
#include "tests/system/harness.h"

namespace tunerd::bench {

// Runs a `tune` command on that database, with --json, for hours if need be. Throws unless it exits 0.
testing::Outcome tune(const std::string& db, const testing::Words& words);

// Gives each config its time in milliseconds on this CPU. A trial's time is too noisy for a 5% mark. Noise
// only adds, so this takes the least of many turns.
void time_again(const Operator& op, std::map<std::string, double>& times);

}  // namespace tunerd::bench

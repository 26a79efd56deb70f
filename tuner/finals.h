#pragma once

#include "db/trials.h"
#include "tuner/evaluator.h"
#include "tuner/libraries.h"

namespace tunerd {

// What a job tunes, once a runner has matched its target.
struct Tuning {
  int64_t job = 0;
  Request request;
  pb::Device device;
  ConfigSpace space;
  db::Series series;
  double timeout_seconds = 0;
  Libraries libraries;
  bool refresh = false;  // The served kernel is to be replaced, even by a slower build of its config.

  pb::Record record_of(const std::string& config, const pb::Timing& timing) const;
};

// Times the fastest trials again, in turns with the default and with the record that is served now, and
// stores our winner and each library's. One lucky sample can win among thousands of trials, but not here.
void hold_finals(const Services& services, const Tuning& tuning, const Patience& patience);

}  // namespace tunerd

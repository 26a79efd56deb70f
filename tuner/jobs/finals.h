#pragma once

#include <stdexcept>

#include "tuner/jobs/tuning.h"

namespace tunerd {

class FinalsFailed : public std::runtime_error {
 public:
  explicit FinalsFailed(pb::Failure last)
      : std::runtime_error("every finalist had passed its trial, and failed in the finals: " +
                           last.message()),
        cause(std::move(last)) {}

  pb::Failure cause;
};

// Times the fastest trials again, in turns with the default and with the record that is served now, and
// stores our winner and each library's. One lucky sample can win among thousands of trials, but not here.
// Throws FinalsFailed.
void hold_finals(const Services& services, const Tuning& tuning, const Patience& patience);

}  // namespace tunerd

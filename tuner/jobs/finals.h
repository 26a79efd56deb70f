#pragma once

#include "tuner/jobs/tuning.h"

namespace tunerd {

// Times the fastest trials again, in turns with the default and with the record that is served now, and
// stores our winner and each library's. One lucky sample can win among thousands of trials, but not here.
void hold_finals(const Services& services, const Tuning& tuning, const Patience& patience);

}  // namespace tunerd

#include "tuner/jobs/allotment.h"

#include <catch2/catch_test_macros.hpp>

namespace tunerd {
namespace {

// Its time falls by `gain` with each trial.
Prospect after(int trials, double time_ms, int64_t calls = 1, double gain = 0) {
  Prospect prospect(1e6, calls);
  for (int left = trials - 1; left >= 0; --left) prospect.see(true, time_ms * (1 + gain * left));
  return prospect;
}

Prospect::Claim claim_of(const Prospect& prospect) {
  return prospect.claim(0, false);
}

TEST_CASE("a trial goes where the model's time is") {
  CHECK(claim_of(after(40, 2)) > claim_of(after(40, 1)));
  CHECK(claim_of(after(40, 1, 3)) > claim_of(after(40, 2)));
  CHECK(claim_of(after(40, 1)) > claim_of(after(400, 2)));
  CHECK(claim_of(after(40, 1, 1, 0.01)) > claim_of(after(40, 2)));
  CHECK(after(40, 1).claim(8, false) < claim_of(after(40, 1)));
}

TEST_CASE("every task gets a kernel and its library's time before any gets a second look") {
  const Prospect heavy = after(1, 1000, 50);
  CHECK(after(1, 0.001).claim(0, true) > claim_of(heavy));
  Prospect failing(1, 1);
  CHECK(claim_of(failing) > heavy.claim(0, true));
  failing.see(false, 0);
  CHECK(claim_of(failing) > heavy.claim(0, true));
  CHECK(claim_of(failing) < claim_of(Prospect(1, 1)));
  for (int i = 0; i < 8; ++i) failing.see(false, 0);
  CHECK(claim_of(failing) < claim_of(heavy));
}

}  // namespace
}  // namespace tunerd

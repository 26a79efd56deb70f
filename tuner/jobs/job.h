#pragma once

#include "db/jobs.h"
#include "tuner/jobs/job_board.h"
#include "tuner/jobs/reservations.h"
#include "tuner/services.h"

namespace tunerd {

// Takes a job from wherever it stands to its end, and posts its progress. Never throws: a failure is the
// job's state. Returns false if that state could not be stored.
bool run_job(const Services& services, Reservations& reservations, const db::StoredJob& stored,
             JobBoard& board);

}  // namespace tunerd

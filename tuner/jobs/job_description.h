#pragma once

#include "db/jobs.h"
#include "tuner/services.h"

namespace tunerd {

// The job as the database has it, with the records that are served for its tasks unless it is an outline.
// Throws NotFoundError.
pb::Job describe_job(const Services& services, int64_t id, db::Detail detail = db::Detail::whole);

}  // namespace tunerd

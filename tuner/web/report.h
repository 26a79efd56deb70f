#pragma once

#include <dashboard.pb.h>

#include <functional>

#include "tuner/jobs/job_manager.h"

namespace tunerd::web {

// The page, and after it every answer that it can ask for about one job. Job 0 is the latest. Throws
// NotFoundError.
void write_report(const Services& services, JobManager& jobs, int64_t job,
                  const std::function<void(const pb::ReportPiece&)>& send);

}  // namespace tunerd::web

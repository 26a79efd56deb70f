#pragma once

#include <page.pb.h>

#include <map>
#include <span>

#include "db/jobs.h"
#include "db/overview.h"
#include "tuner/jobs/job_manager.h"
#include "tuner/web/findings.h"

namespace tunerd::web {

// What the page is told of jobs and trials. For one thread at a time. Calls throw NotFoundError.
class JobViews {
 public:
  JobViews(const Services& services, JobManager& jobs) : services_(services), jobs_(jobs) {}

  pb::JobList list(int64_t before);
  pb::JobView view(int64_t job);
  pb::JobSource source(int64_t job) const;
  // Those of a running job are found again only when it has grown by a tenth.
  const pb::Findings& findings(int64_t job);
  // A page of those that follow trial `after`, and none past trial `last`.
  pb::Outcomes outcomes(int64_t job, int64_t after, int64_t last) const;
  pb::Trial trial(int64_t job, int64_t number) const;
  // With no logs, and only the beginning of each message.
  pb::TrialList brief_trials(int64_t job, std::span<const int64_t> numbers) const;

 private:
  // Trials are only ever appended, so each is counted once, however many pages ask and however often.
  struct Tally {
    int64_t last = 0;
    int64_t first_valid = 0;
    std::map<std::string, int64_t> counts;
    std::map<int64_t, double> best_ms;  // By task.
    std::vector<db::Outcome> gains;
  };

  db::StoredJob outline(int64_t job) const;
  const Tally& tally(int64_t job);
  pb::JobSummary summarise(const db::StoredJob& stored);

  const Services services_;
  JobManager& jobs_;
  std::map<int64_t, Tally> tallies_;
  std::map<int64_t, pb::Findings> findings_;
};

}  // namespace tunerd::web

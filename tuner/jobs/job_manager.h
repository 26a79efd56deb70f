#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "db/jobs.h"
#include "tuner/jobs/job_board.h"
#include "tuner/jobs/reservations.h"
#include "tuner/services.h"

namespace tunerd {

// Starts, resumes and stops the jobs of one daemon, each on a thread of its own. Thread-safe.
class JobManager {
 public:
  JobManager(const Services& services, int64_t most_running, bool embedded);
  JobManager(const JobManager&) = delete;
  JobManager& operator=(const JobManager&) = delete;
  ~JobManager();

  pb::Job submit(pb::JobSpec spec);
  pb::Job cancel(const pb::CancelRequest& request);
  // A job whose daemon has died shows as interrupted.
  pb::Job describe(int64_t id, db::Detail detail = db::Detail::whole);
  // Reports the job's state a few times a second until it has ended, or until `report` returns false.
  void watch(const pb::JobRef& job, const std::function<bool(const pb::Job&)>& report);

  // Takes up the jobs whose daemon has died. An embedded one is soon started again by its command.
  void adopt_orphans(bool embedded_too);
  // Lets the trials that are under way end, and leaves the jobs to the next daemon.
  void suspend_all();

 private:
  struct Live;

  std::shared_ptr<Live> find(int64_t id);
  // A command that is repeated the moment it was killed must not mistake its old self for another user.
  void await_desertion(const std::string& command) const;
  // These expect admission_ to be held.
  void check_room() const;
  void forget_ended();
  bool adopt(int64_t id);
  std::optional<int64_t> resume_same_command(const pb::JobSpec& spec, const std::string& command);
  void start(int64_t id, db::JobClaim claim, bool expects_watcher);

  const Services services_;
  const int64_t most_running_;
  Reservations reservations_;
  const bool embedded_;
  // Held while jobs start and end, which may wait for the database. Readers of live_ need only mutex_, and
  // writers both.
  std::mutex admission_;
  mutable std::mutex mutex_;
  std::atomic<bool> suspended_ = false;
  std::map<int64_t, std::shared_ptr<Live>> live_;
};

}  // namespace tunerd

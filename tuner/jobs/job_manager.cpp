#include "tuner/jobs/job_manager.h"

#include <thread>

#include "base/error.h"
#include "base/text.h"
#include "program/log.h"
#include "proto/convert.h"
#include "tuner/background.h"
#include "tuner/jobs/job.h"
#include "tuner/jobs/job_description.h"
#include "tuner/jobs/job_spec.h"
#include "tuner/request.h"

namespace tunerd {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

// A client watches the job that it has submitted well within this time, unless it has died.
constexpr auto time_to_attach = 5s;
// A watcher's death is noticed well within this time.
constexpr auto time_to_notice = 500ms;

std::string workload_of(const pb::JobSpec& spec) {
  if (spec.parts().empty()) return workload_flags(spec.query().workload());
  return concat(spec.model(), spec.model().empty() ? "" : ", ", "tasks: ", spec.parts_size());
}

}  // namespace

struct JobManager::Live {
  explicit Live(pb::Job state) : board(std::move(state)) {}

  bool deserted() const { return !detached && watchers == 0 && Clock::now() > watcher_due.load(); }

  JobBoard board;
  std::string command;
  bool detached = false;
  std::atomic<int> watchers = 0;
  std::atomic<Clock::time_point> watcher_due;
  std::atomic<bool> ended = false;
  std::atomic<bool> end_is_stored = false;
  db::JobClaim claim;
  std::jthread thread;
};

JobManager::JobManager(const Services& services, int64_t most_running, bool embedded)
    : services_(services), most_running_(most_running), embedded_(embedded) {}

JobManager::~JobManager() {
  suspend_all();
}

void JobManager::start(int64_t id, db::JobClaim claim, bool expects_watcher) {
  db::StoredJob stored =
      services_.database.read([&](db::Connection& reader) { return db::load_job(reader, id); });
  // Its last daemon may have ended it just before letting go.
  if (stored.job.state() != job_state::running) return;
  pb::Job shown = describe_job(services_, id);
  shown.clear_best();
  shown.clear_cause();
  const auto live = std::make_shared<Live>(std::move(shown));
  live->detached = stored.job.spec().detached();
  live->command = stored.command;
  if (!stored.ending.empty())
    live->board.give(stored.ending == job_state::cancelled ? JobBoard::Order::cancel
                                                           : JobBoard::Order::interrupt);
  if (expects_watcher) live->watcher_due = Clock::now() + time_to_attach;
  live->claim = std::move(claim);
  log::info(
      "job started",
      {{"job", id}, {"workload", workload_of(stored.job.spec())}, {"trials_so_far", stored.job.trials()}});
  live->thread = std::jthread([this, job = live.get(), stored = std::move(stored)] {
    run_in_background();
    job->end_is_stored = run_job(services_, reservations_, stored, job->board);
    if (job->end_is_stored) job->claim = {};
    job->ended = true;
  });
  const std::scoped_lock lock(mutex_);
  live_[id] = live;
}

void JobManager::forget_ended() {
  for (auto next = live_.begin(); next != live_.end();) {
    const auto entry = next++;
    Live& live = *entry->second;
    if (!live.ended && live.board.state().state() == job_state::running) continue;
    if (live.thread.joinable()) live.thread.join();
    try {
      // Until this works the job stays here, where its watchers learn why it ended.
      if (!live.end_is_stored)
        services_.database.write([&](db::Connection& writer) { db::end_job(writer, live.board.state()); });
    } catch (const db::Error&) {
      continue;
    }
    live.claim = {};
    const std::scoped_lock lock(mutex_);
    live_.erase(entry);
  }
}

bool JobManager::adopt(int64_t id) {
  if (suspended_ || live_.contains(id)) return false;
  std::optional<db::JobClaim> claim = services_.database.claim(id);
  if (claim) start(id, std::move(*claim), false);
  return claim.has_value();
}

void JobManager::check_room() const {
  if (std::ssize(live_) < most_running_) return;
  throw LimitError(concat("the daemon runs ", live_.size(),
                          " jobs, which is its --max-jobs; wait for one, or cancel one"));
}

std::optional<int64_t> JobManager::resume_same_command(const pb::JobSpec& spec, const std::string& command) {
  for (const int64_t id : services_.database.read(
           [&](db::Connection& reader) { return db::unfinished_jobs(reader, command); })) {
    const auto reopen = [&] {
      bool reopened = false;
      services_.database.write([&](db::Connection& writer) {
        reopened = db::reopen_job(writer, id, spec.request_id());
        db::set_job_embedded(writer, id, embedded_);
      });
      return reopened;
    };
    if (const auto found = live_.find(id); found != live_.end()) {
      Live& live = *found->second;
      if (!live.deserted() || live.ended || live.board.order() != JobBoard::Order::carry_on || !reopen())
        continue;
      live.watcher_due = Clock::now() + time_to_attach;
      return id;
    }
    check_room();
    if (auto claim = services_.database.claim(id); claim && reopen()) {
      start(id, std::move(*claim), true);
      return id;
    }
  }
  return std::nullopt;
}

void JobManager::await_desertion(const std::string& command) const {
  const auto may_be_stale = [&] {
    const std::scoped_lock lock(mutex_);
    return std::ranges::any_of(live_, [&](const auto& entry) {
      return entry.second->command == command && entry.second->watchers > 0;
    });
  };
  for (const auto until = Clock::now() + time_to_notice; may_be_stale() && Clock::now() < until;)
    std::this_thread::sleep_for(10ms);
}

pb::Job JobManager::submit(pb::JobSpec spec) {
  const std::string command = check_spec(spec);
  const Request request(smallest_query(spec));
  if (const auto device = request.choose(services_.tracker.device_models())) request.check_fits(*device);
  await_desertion(command);

  std::unique_lock lock(admission_);
  if (suspended_) throw Abandoned();
  forget_ended();
  auto id = services_.database.read(
      [&](db::Connection& reader) { return db::job_of_request(reader, spec.request_id()); });
  if (id) {
    adopt(*id);
  } else if (id = resume_same_command(spec, command); !id) {
    check_room();
    std::optional<db::JobClaim> claim;
    services_.database.write([&](db::Connection& writer) {
      id = db::add_job(writer, spec, command);
      db::set_job_embedded(writer, *id, embedded_);
      // Before the commit, or another daemon could take the job for an orphan.
      claim = services_.database.claim(*id);
      ensure(claim.has_value(), "a new job is claimed already");
    });
    start(*id, std::move(*claim), true);
  }
  lock.unlock();
  return describe(*id);
}

std::shared_ptr<JobManager::Live> JobManager::find(int64_t id) {
  const std::scoped_lock lock(mutex_);
  const auto found = live_.find(id);
  return found == live_.end() ? nullptr : found->second;
}

pb::Job JobManager::describe(int64_t id, db::Detail detail) {
  if (const auto live = find(id)) return live->board.state();
  const bool was_claimed = id > 0 && services_.database.is_claimed(id);
  pb::Job job = describe_job(services_, id, detail);
  if (job.state() == job_state::running && !was_claimed && !services_.database.is_claimed(id)) {
    job.set_state(job_state::interrupted);
    job.set_reason("its daemon stopped");
    if (job.spec().detached()) job.set_activity("queued for a tunerd, or for `tune resume`");
  }
  return job;
}

pb::Job JobManager::cancel(const pb::CancelRequest& request) {
  pb::Job job = describe(request.id());
  const char* ending = request.resumable() ? job_state::interrupted : job_state::cancelled;
  const std::scoped_lock lock(admission_);
  forget_ended();
  if (const auto found = live_.find(job.id()); found != live_.end()) {
    found->second->board.give(request.resumable() ? JobBoard::Order::interrupt : JobBoard::Order::cancel);
    // Or the next daemon would carry on with it, should this one die during the finals.
    services_.database.write([&](db::Connection& writer) { db::set_job_ending(writer, job.id(), ending); });
    return job;
  }
  const std::optional<db::JobClaim> claim = services_.database.claim(job.id());
  if (!claim)
    throw std::runtime_error(
        concat("job ", job.id(), " runs in another process on this database; stop it there"));
  job = describe_job(services_, job.id());
  if (job.state() == job_state::running || job.state() == job_state::interrupted) {
    job.set_state(ending);
    services_.database.write([&](db::Connection& writer) { db::end_job(writer, job); });
  }
  return job;
}

void JobManager::watch(const pb::JobRef& job, const std::function<bool(const pb::Job&)>& report) {
  while (true) {
    if (job.resume() && job.id() > 0 && !find(job.id())) {
      const std::scoped_lock lock(admission_);
      adopt(job.id());
    }
    const std::shared_ptr<Live> live = find(job.id());
    if (live) {
      ++live->watchers;
      live->watcher_due = Clock::time_point();
      const std::shared_ptr<void> watching(nullptr, [&](void*) { --live->watchers; });
      for (pb::Job state; !live->board.suspended; live->board.wait(100ms)) {
        state = live->board.state();
        if (!report(state) || state.state() != job_state::running) return;
      }
    }
    if (suspended_) throw Abandoned();
    const pb::Job state = describe(job.id());
    if (!report(state) || state.state() != job_state::running) return;
    std::this_thread::sleep_for(500ms);
  }
}

void JobManager::adopt_orphans(bool embedded_too) {
  // The caller has other duties, and will come again.
  const std::unique_lock lock(admission_, std::try_to_lock);
  if (!lock) return;
  const std::vector<int64_t> ids =
      services_.database.read([&](db::Connection& reader) { return db::running_jobs(reader, embedded_too); });
  forget_ended();
  for (const int64_t id : ids) {
    try {
      adopt(id);
    } catch (const std::exception& error) {
      // One job that cannot be read must not hold up the others.
      log::error("cannot resume a job", {{"job", id}, {"reason", error.what()}});
      pb::Job job;
      job.set_id(id);
      job.set_state(job_state::interrupted);
      job.set_reason(valid_utf8(error.what()));
      services_.database.write([&](db::Connection& writer) { db::end_job(writer, job); });
    }
  }
}

void JobManager::suspend_all() {
  const std::scoped_lock lock(admission_);
  suspended_ = true;
  for (const auto& entry : live_) entry.second->board.suspended = true;
  for (const auto& entry : live_) {
    if (entry.second->thread.joinable()) entry.second->thread.join();
  }
}

}  // namespace tunerd

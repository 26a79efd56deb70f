#include "tuner/jobs/job.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "db/libraries.h"
#include "program/log.h"
#include "proto/convert.h"
#include "tuner/best.h"
#include "tuner/jobs/finals.h"
#include "tuner/jobs/job_description.h"
#include "tuner/jobs/task_set.h"

namespace tunerd {
namespace {

using Clock = std::chrono::steady_clock;
using Order = JobBoard::Order;

// How long a stopping daemon waits for the trials that are under way.
constexpr std::chrono::seconds drain_limit{5};

// About what the finals of one task take.
constexpr double finals_seconds = 3;
constexpr std::string_view finals_activity = "timing the finalists again";

// A job of one workload is that of a model with one part. It differs only in how it is shown.
class JobRun {
 public:
  JobRun(const Services& services, Reservations& reservations, const db::StoredJob& stored, JobBoard& board)
      : services_(services),
        reservations_(reservations),
        stored_(stored),
        spec_(stored.job.spec()),
        board_(board),
        state_(board.state()) {}

  bool run() {
    try {
      place();
      search();
      if (!board_.suspended) finals();
      if (!board_.suspended)
        conclude(state_.trials() > 0 && state_.valid() == 0 ? job_state::failed : job_state::done);
    } catch (const Abandoned&) {
      if (!board_.suspended) conclude(job_state::interrupted);
    } catch (const db::Error& error) {
      state_.set_reason(error.what());
      conclude(job_state::interrupted);
    } catch (const std::exception& error) {
      state_.set_reason(valid_utf8(error.what()));
      state_.set_bad_input(dynamic_cast<const InputError*>(&error) != nullptr);
      conclude(job_state::failed);
    }
    return state_.state() == job_state::running || store_end();
  }

 private:
  bool is_model() const { return !spec_.parts().empty(); }
  bool told_to_stop() const { return board_.order() != Order::carry_on; }
  bool has_trials_left() const { return state_.trials() < spec_.trials() && state_.reason().empty(); }

  // A job that is told to stop still holds its finals, unless it would have to wait for a worker.
  Patience patience_during(std::string activity) {
    return [this, activity = std::move(activity)](const std::string& lack) {
      if (board_.suspended || board_.skips_finals() || (told_to_stop() && !lack.empty())) throw Abandoned();
      post(lack.empty() ? activity : lack);
    };
  }

  void post(const std::string& activity) {
    const auto now = Clock::now();
    if (working_since_)
      state_.set_seconds(state_.seconds() + std::chrono::duration<double>(now - *working_since_).count());
    // Time without a worker is not the job's, and does not count against its budget.
    const bool is_working = activity.empty() || activity.starts_with(finals_activity);
    working_since_ = is_working ? std::optional(now) : std::nullopt;
    state_.set_activity(activity);
    board_.update([&](pb::Job& shown) { shown = state_; });
  }

  // The failure of one of a model's parts leaves the others their results.
  void attempt(size_t part, const std::function<void()>& step) {
    try {
      step();
    } catch (const Abandoned&) {
      throw;
    } catch (const db::Error&) {
      throw;
    } catch (const std::exception& error) {
      if (!is_model()) throw;
      state_.mutable_parts(static_cast<int>(part))->set_reason(valid_utf8(error.what()));
      failed_parts_.push_back(static_cast<int>(part));
    }
  }

  void place() {
    const std::vector<pb::Part> parts = parts_or_workload(spec_.parts(), spec_.query());
    Request smallest(smallest_query(spec_));
    if (stored_.task != 0) {
      // Its times so far are of that model.
      smallest.target = {stored_.device.kind(), stored_.device.architecture()};
      smallest.model = stored_.device.model();
    }
    const Patience patience = patience_during("");
    const pb::Device device = await_device(services_.tracker, smallest, patience);
    state_.set_device(device.model());
    tasks_.emplace(services_, reservations_, spec_, smallest, device);
    for (size_t i = 0; i < parts.size(); ++i) {
      attempt(i, [&] {
        tasks_->add(tuning_of(i, Request(query_for(parts[i], spec_.query())), device, patience), i,
                    parts[i].count());
      });
    }
    const double seconds = state_.seconds();
    const pb::Job before = std::exchange(state_, describe_job(services_, state_.id()));
    state_.set_seconds(seconds);
    // What failed before the job was resumed gets another try.
    state_.clear_cause();
    for (int i = 0; i < state_.parts_size(); ++i) {
      state_.mutable_parts(i)->set_reason(before.parts(i).reason());
      state_.mutable_parts(i)->clear_cause();
    }
    for (const TaskSet::Member& member : tasks_->members()) show(member);
    post({});
  }

  Tuning tuning_of(size_t part, const Request& request, const pb::Device& device, const Patience& patience) {
    request.check_fits(device);
    const Libraries libraries(services_, request, device, patience);
    db::Series series{.template_version = template_version_on(request, device)};
    services_.database.write([&](db::Connection& writer) {
      series.task = db::find_or_add_task(writer, key_of(request), device, request.op->flops());
      db::set_job_task(writer, state_.id(), series.task);
      if (is_model()) db::set_part_task(writer, state_.id(), static_cast<int64_t>(part), series.task);
      db::set_job_libraries(writer, state_.id(), series.task, libraries.all());
    });
    return {state_.id(), request,
            device,      request.op->space(architecture_named(device.architecture())),
            series,      spec_.timeout_seconds(),
            libraries,   spec_.refresh()};
  }

  void search() {
    // A model's finals take long enough to count against its budget.
    const double for_the_finals =
        std::min(finals_seconds * spec_.parts_size(), spec_.time_budget_seconds() / 3);
    std::optional<Clock::time_point> drain_until;
    while (state_.trials() < spec_.trials() && !told_to_stop()) {
      tasks_->review(state_.seconds() + for_the_finals);
      if (board_.suspended && !drain_until) drain_until = Clock::now() + drain_limit;
      if (!drain_until) tasks_->start_trials(spec_.trials() - state_.trials());
      if (const auto reason = tasks_->reason()) {
        state_.set_reason(*reason);
        break;
      }
      const std::string lack = tasks_->lack();
      if (drain_until && (tasks_->under_way() == 0 || Clock::now() > *drain_until || !lack.empty())) break;
      commit(tasks_->finished());
      post(lack);
    }
    if (spec_.until_converged() && state_.trials() >= spec_.trials() && state_.reason().empty())
      state_.set_reason("it did not converge; give --trials to go on");
    for (const TaskSet::Member& member : tasks_->members()) show(member);
    tasks_->close();
  }

  // All that ended together share one transaction.
  void commit(std::deque<Evaluation> evaluations) {
    if (evaluations.empty()) return;
    pb::Job next = state_;
    services_.database.write([&](db::Connection& writer) {
      for (Evaluation& evaluation : evaluations) {
        const TaskSet::Member& member = tasks_->member_of(evaluation);
        if (member.search->store(writer, evaluation, next.trials() + 1))
          count(member, evaluation.trial, next);
      }
      db::set_job_seconds(writer, next.id(), next.seconds());
    });
    state_ = std::move(next);
    for (const Evaluation& evaluation : evaluations) {
      tasks_->learn(evaluation);
      show(tasks_->member_of(evaluation));
    }
  }

  void count(const TaskSet::Member& member, const pb::Trial& trial, pb::Job& job) const {
    const auto add_to = [&](auto& counts) {
      counts.set_trials(counts.trials() + 1);
      if (!trial.has_failure()) counts.set_valid(counts.valid() + 1);
    };
    add_to(job);
    if (trial.has_failure()) ++(*job.mutable_failures())[status_of(trial)];
    if (is_model()) {
      add_to(*job.mutable_parts(static_cast<int>(member.part)));
    } else if (trial.has_timing()) {
      job.set_best_gflops(std::max(
          job.best_gflops(), member.search->tuning().request.op->flops() / trial.timing().time_ms() / 1e6));
    }
  }

  void show(const TaskSet::Member& member) {
    const TaskSearch& task = *member.search;
    if (!is_model()) {
      state_.set_converged_at(task.stopping().converged_at());
      if (!task.learned_from().empty())
        state_.mutable_learned_from()->Assign(task.learned_from().begin(), task.learned_from().end());
      return;
    }
    pb::PartStanding& standing = *state_.mutable_parts(static_cast<int>(member.part));
    standing.set_best_ms(task.best_ms());
    standing.set_converged_at(task.stopping().converged_at());
    standing.set_reason(task.reason());
  }

  void finals() {
    for (const TaskSet::Member& member : tasks_->members()) attempt(member.part, [&] { settle(member); });
    // A job that was stopped must stay one that the same command resumes. It fails when it reaches its end.
    if (failed_parts_.empty() || has_trials_left()) return;
    const pb::PartStanding& first = state_.parts(std::ranges::min(failed_parts_));
    if (first.has_cause()) *state_.mutable_cause() = first.cause();
    throw std::runtime_error(concat(failed_parts_.size(), " of ", state_.parts_size(),
                                    " tasks failed; the first, ", workload_flags(first.part().workload()),
                                    ": ", first.reason()));
  }

  void settle(const TaskSet::Member& member) {
    const TaskSearch& task = *member.search;
    const Tuning& tuning = task.tuning();
    if (task.stopping().hopeless()) throw std::runtime_error(task.stopping().reason(0).value_or(""));
    const auto served = [&] { return served_record(services_, tuning.request, tuning.series.task); };
    if (!is_emulated(tuning.device)) {
      const auto before = served();
      // Nothing new could displace it.
      if (is_model() && !spec_.refresh() && task.trials() == 0 && before && before->record.confirmed())
        return;
      const Patience patience = patience_during(concat(
          finals_activity, is_model() ? concat(", task ", member.part + 1, " of ", spec_.parts_size()) : ""));
      patience({});
      try {
        hold_finals(services_, tuning, patience);
      } catch (const FinalsFailed& failed) {
        *(is_model() ? state_.mutable_parts(static_cast<int>(member.part))->mutable_cause()
                     : state_.mutable_cause()) = failed.cause;
        throw;
      }
      if (served()) return;
      if (task.trials() == 0 && !task.reason().empty() && !told_to_stop())
        throw std::runtime_error("earlier jobs have tried every config of the space, and none was valid");
    }
    if (is_model() && task.trials() > 0 && state_.parts(static_cast<int>(member.part)).valid() == 0)
      throw std::runtime_error("none of its trials was valid");
  }

  void conclude(const std::string& outcome) {
    post({});
    const bool cut_short = outcome == job_state::interrupted || has_trials_left();
    const char* when_cut_short =
        board_.order() == Order::cancel ? job_state::cancelled : job_state::interrupted;
    state_.set_state(cut_short ? when_cut_short : outcome);
  }

  bool store_end() {
    bool stored = false;
    try {
      services_.database.write([&](db::Connection& writer) { db::end_job(writer, state_); });
      stored = true;
      state_ = describe_job(services_, state_.id());
    } catch (const std::exception& error) {
      log::error("cannot store the end of a job", {{"job", state_.id()}, {"reason", error.what()}});
    }
    log::info("job ended", {{"job", state_.id()},
                            {"state", state_.state()},
                            {"trials", state_.trials()},
                            {"reason", state_.reason()}});
    board_.update([&](pb::Job& shown) { shown = state_; });
    return stored;
  }

  const Services& services_;
  Reservations& reservations_;
  const db::StoredJob& stored_;
  const pb::JobSpec& spec_;
  JobBoard& board_;
  pb::Job state_;
  std::optional<Clock::time_point> working_since_;
  std::optional<TaskSet> tasks_;
  std::vector<int> failed_parts_;
};

}  // namespace

bool run_job(const Services& services, Reservations& reservations, const db::StoredJob& stored,
             JobBoard& board) {
  return JobRun(services, reservations, stored, board).run();
}

}  // namespace tunerd

#include "tuner/jobs/task_search.h"

#include "base/error.h"
#include "db/history.h"
#include "db/libraries.h"
#include "proto/config_json.h"
#include "proto/convert.h"
#include "tuner/best.h"
#include "tuner/jobs/transfer.h"

namespace tunerd {
namespace {

constexpr int64_t earlier_winners = 8;
constexpr double clear_gain = 0.85;
// This share of a job's trials may be chosen at once, however little the search knows: the loss is small, and
// a wide pool would otherwise wait for it.
constexpr int64_t trials_for_each_under_way = 32;

Kernel served_kernel(const Services& services, const Tuning& tuning) {
  try {
    const auto served = served_record(services, tuning.request, tuning.series.task);
    return served ? kernel_of(services, *served) : nullptr;
  } catch (const db::Error&) {
    // The finals will replace it.
    return nullptr;
  }
}

}  // namespace

TaskSearch::TaskSearch(const Services& services, Reservations& reservations, const pb::JobSpec& spec,
                       Tuning tuning, Evaluator evaluator, int64_t calls)
    : services_(services),
      reservations_(reservations),
      spec_(spec),
      tuning_(std::move(tuning)),
      space_(tuning_.space, architecture_named(tuning_.device.architecture()), tuning_.request.op->flops()),
      evaluator_(std::move(evaluator)),
      stopping_(spec),
      prospect_(tuning_.request.op->flops(), calls),
      library_trials_(spec.refresh() ? std::vector<pb::Library>() : tuning_.libraries.all()),
      favourites_{tuning_.space.default_point()} {
  for_each_past_trial([&](const db::PastTrial& past) {
    trials_ += past.of_this_job ? 1 : 0;
    // Such a trial may be unsettled, and is still not repeated.
    if (past.of_this_job && past.provider.empty()) tried_.insert(past.config);
    if (!library_trials_.recall(past)) return;
    stopping_.recall(past.time_ms, past.of_this_job, !past.provider.empty());
    prospect_.see(past.time_ms > 0 || (is_emulated(tuning_.device) && !past.config_failed), past.time_ms);
  });
  if (spec.refresh() || learns_from_others()) queue_earlier_winners();
  evaluator_.set_control(served_kernel(services, tuning_));
  evaluator_.set_best_ms(stopping_.own_best_ms());
}

void TaskSearch::for_each_past_trial(const std::function<void(const db::PastTrial&)>& visit) const {
  services_.database.read(
      [&](db::Connection& reader) { db::for_each_past_trial(reader, tuning_.series, tuning_.job, visit); });
}

std::optional<Point> TaskSearch::locate(const std::string& config) const {
  try {
    const std::optional<Point> point = carried_point(config, tuning_.space, space_);
    return point && space_.legal(*point) ? point : std::nullopt;
  } catch (const InputError&) {
    // A hint that cannot be read must not end the job.
    return std::nullopt;
  }
}

// A template's new version is seldom far from its last.
void TaskSearch::queue_earlier_winners() {
  for (const std::string& config : services_.database.read([&](db::Connection& reader) {
         return db::earlier_winners(reader, tuning_.series, earlier_winners);
       })) {
    if (const auto point = locate(config)) favourites_.push_back(*point);
  }
}

void TaskSearch::open_search() {
  Transfer transfer = learns_from_others() ? transfer_to(services_.database, tuning_, space_) : Transfer();
  learned_from_ = std::move(transfer.sources);
  search_ = make_search(spec_.tuner(), space_, spec_.seed(), std::move(transfer.history));
  for_each_past_trial([&](const db::PastTrial& past) {
    if (!past.provider.empty()) return;
    try {
      teach(Request::locate(tuning_.space, past.config), past.time_ms, past.config_failed);
    } catch (const InputError&) {
      // A config that the space no longer has cannot be proposed again either.
      return;
    }
  });
}

void TaskSearch::teach(const Point& point, double time_ms, bool config_failed) {
  search_->exclude(point);
  if (time_ms > 0 || config_failed)
    search_->tell({point, config_failed ? std::nullopt : std::optional(time_ms)});
}

void TaskSearch::review(double seconds) {
  if (!reason_.empty()) return;
  reason_ = stopping_.reason(seconds).value_or("");
  if (!reason_.empty()) close();
}

void TaskSearch::close() {
  under_way_.clear();
  search_.reset();
}

int64_t TaskSearch::room() const {
  if (!reason_.empty()) return 0;
  // The default goes first and alone: it is the yardstick, and the first sign of a fault in the task.
  if (trials_ == 0) return 1 - under_way();
  if (is_emulated(tuning_.device) || !search_) return spec_.trials();
  // A device's time is what tuning costs, so a search that knows little yet may leave builders idle.
  const size_t for_the_job = spec_.trials() / std::max(spec_.parts_size(), 1) / trials_for_each_under_way;
  const size_t depth = std::max({search_->most_pending(), evaluator_.device_depth(), for_the_job});
  return static_cast<int64_t>(std::min<size_t>(depth, spec_.trials())) - under_way();
}

bool TaskSearch::start(int64_t wanted) {
  // In a model, a task may get no more trials than its report needs.
  const bool for_the_report = !spec_.parts().empty() && trials_ > 0 && library_trials_.lacks_a_default();
  if (start_library_trial(for_the_report) || start_favourite()) return true;
  if (!spec_.refresh() && (start_searched(wanted) || start_library_trial(true))) return true;
  for (const Point& held : std::exchange(held_by_others_, {})) favourites_.push_back(held);
  if (under_way_.empty() && favourites_.empty()) {
    reason_ = spec_.refresh() ? "the earlier winners have been measured again"
                              : "every config of the space has been tried";
    close();
  }
  return false;
}

bool TaskSearch::start_favourite() {
  if (suggestion_) favourites_.push_back(*std::exchange(suggestion_, std::nullopt));
  while (!favourites_.empty()) {
    const Point point = std::move(favourites_.front());
    favourites_.pop_front();
    if (search_) search_->exclude(point);
    if (start_trial(point)) return true;
  }
  return false;
}

bool TaskSearch::start_searched(int64_t wanted) {
  if (!search_) open_search();
  while (const std::optional<Point> point = search_->ask(std::min(wanted, std::max<int64_t>(room(), 1)))) {
    if (start_trial(*point)) return true;
    search_->exclude(*point);
  }
  return false;
}

bool TaskSearch::start_trial(const Point& point) {
  const std::string config = to_json(tuning_.space.config_at(point));
  if (tried_.contains(config)) return false;
  Reservations::Ticket ticket = reservations_.reserve(tuning_.series.task, config);
  if (!ticket) {
    // Another job has it under way, and may yet end without a result.
    held_by_others_.push_back(point);
    return false;
  }
  if (services_.database.read(
          [&](db::Connection& reader) { return db::is_settled(reader, tuning_.series, config); }))
    return false;
  tried_.insert(config);
  under_way_[config] = {point, std::move(ticket)};
  evaluator_.start(config, Evaluator::Depth::time);
  return true;
}

bool TaskSearch::start_library_trial(bool out_of_turn) {
  while (const auto config = library_trials_.next(trials_ + under_way(), out_of_turn)) {
    if (Reservations::Ticket ticket = reservations_.reserve(tuning_.series.task, *config)) {
      under_way_[*config] = {std::nullopt, std::move(ticket)};
      evaluator_.start(*config, tuning_.libraries.kernel_for(*config), Evaluator::Depth::time);
      return true;
    }
  }
  return false;
}

bool TaskSearch::store(db::Connection& writer, Evaluation& evaluation, int64_t index) {
  pb::Trial& trial = evaluation.trial;
  if (!reason_.empty() || stopping_.reason(0)) return false;
  if (is_refusal(trial)) {
    db::leave_out(writer, tuning_.job, tuning_.series.task, trial);
    return false;
  }
  trial.set_job(tuning_.job);
  trial.set_index(index);
  if (!db::add_trial(writer, tuning_.series, trial)) return false;
  ++trials_;
  prospect_.see(!trial.has_failure(), trial.timing().time_ms());
  const double ours_before = stopping_.own_best_ms();
  if (stopping_.see(trial) || stopping_.own_best_ms() != ours_before) keep_provisionally(writer, evaluation);
  return true;
}

// So that a job that is killed still leaves a checked kernel. It never displaces a confirmed record.
void TaskSearch::keep_provisionally(db::Connection& writer, const Evaluation& evaluation) const {
  const auto served = db::best_record(writer, tuning_.series.task);
  if (served && served->record.confirmed()) return;
  db::add_record(writer, tuning_.series.task,
                 tuning_.record_of(evaluation.trial.config(), evaluation.trial.timing()), *evaluation.kernel);
}

void TaskSearch::learn(const pb::Trial& trial) {
  evaluator_.set_best_ms(stopping_.own_best_ms());
  const auto ended = under_way_.extract(trial.config());
  if (ended && ended.mapped().point && search_)
    teach(*ended.mapped().point, trial.timing().time_ms(), blames(trial.failure(), Blame::config));
}

void TaskSearch::suggest(const std::string& config, double time_ms) {
  if (!learns_from_others() || spec_.refresh()) return;
  suggestion_ = locate(config);
  suggestion_ms_ = time_ms;
}

Prospect::Claim TaskSearch::claim() const {
  const bool promised = suggestion_ && suggestion_ms_ < clear_gain * best_ms();
  return prospect_.claim(under_way(), promised || library_trials_.lacks_a_default());
}

}  // namespace tunerd

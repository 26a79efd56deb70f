#include "tuner/jobs/task_set.h"

#include <algorithm>

#include "tuner/best.h"

namespace tunerd {
namespace {

// A runner keeps the tensors and references of only so many workloads.
constexpr int64_t trials_in_a_turn = 8;
// In the units of shape_distance(). Tasks this alike, as with another epilogue, try each other's winners.
constexpr double farthest_twin = 0.1;

}  // namespace

TaskSet::TaskSet(const Services& services, Reservations& reservations, const pb::JobSpec& spec,
                 const Request& request, const pb::Device& device)
    : services_(services),
      reservations_(reservations),
      spec_(spec),
      evaluator_(std::in_place, services, request, device, spec.timeout_seconds()) {}

void TaskSet::add(Tuning tuning, size_t part, int64_t calls) {
  Evaluator evaluator = evaluator_->beside(tuning.request, members_.size());
  members_.push_back({part, std::make_unique<TaskSearch>(services_, reservations_, spec_, std::move(tuning),
                                                         std::move(evaluator), calls)});
}

void TaskSet::review(double seconds) {
  for (const Member& member : members_) member.search->review(seconds);
}

std::optional<size_t> TaskSet::next_turn(const std::vector<bool>& passed) {
  const auto can_start = [&](size_t i) { return !passed[i] && members_[i].search->room() > 0; };
  std::optional<std::pair<Prospect::Claim, size_t>> strongest;
  bool any_pressing = false;
  for (size_t i = 0; i < members_.size(); ++i) {
    if (passed[i] || !members_[i].search->reason().empty()) continue;
    const Prospect::Claim claim = members_[i].search->claim();
    any_pressing = any_pressing || claim.first > 0;
    if (can_start(i) && (!strongest || claim > strongest->first)) strongest = {claim, i};
  }
  if (!strongest) return std::nullopt;
  // The others wait, or they could use up a small budget before every task has its default and its library.
  if (any_pressing) return strongest->first.first > 0 ? std::optional(strongest->second) : std::nullopt;
  if (left_in_turn_-- <= 0 || !can_start(turn_)) {
    turn_ = strongest->second;
    left_in_turn_ = trials_in_a_turn - 1;
  }
  return turn_;
}

void TaskSet::start_trials(int64_t trials_left) {
  int64_t room =
      std::min(static_cast<int64_t>(evaluator_->useful_depth(Evaluator::Depth::time)), trials_left) -
      under_way();
  std::vector<bool> passed(members_.size());
  while (room > 0) {
    const std::optional<size_t> turn = next_turn(passed);
    if (!turn) return;
    if (members_[*turn].search->start(room)) {
      --room;
    } else {
      passed[*turn] = true;
    }
  }
}

void TaskSet::learn(const Evaluation& evaluation) {
  TaskSearch& source = *member_of(evaluation).search;
  const pb::Trial& trial = evaluation.trial;
  source.learn(trial);
  if (!trial.has_timing() || trial.timing().time_ms() != source.stopping().own_best_ms()) return;
  const pb::Workload& own = source.tuning().request.workload;
  for (const Member& member : members_) {
    const pb::Workload& other = member.search->tuning().request.workload;
    if (member.search.get() != &source && other.task() == own.task() &&
        shape_distance(other.shape(), own.shape()) <= farthest_twin)
      member.search->suggest(trial.config(), trial.timing().time_ms());
  }
}

void TaskSet::close() {
  for (const Member& member : members_) member.search->close();
  evaluator_.reset();
}

int64_t TaskSet::under_way() const {
  int64_t trials = 0;
  for (const Member& member : members_) trials += member.search->under_way();
  return trials;
}

std::optional<std::string> TaskSet::reason() const {
  std::map<std::string, int64_t> counts;
  for (const Member& member : members_) {
    if (member.search->reason().empty()) return std::nullopt;
    ++counts[member.search->reason()];
  }
  if (counts.empty()) return "no task could start";
  return std::ranges::max_element(counts, {}, [](const auto& entry) { return entry.second; })->first;
}

}  // namespace tunerd

#pragma once

#include <deque>
#include <map>
#include <optional>
#include <string>
#include <unordered_set>

#include "tuner/jobs/allotment.h"
#include "tuner/jobs/reservations.h"
#include "tuner/jobs/stopping.h"
#include "tuner/jobs/tuning.h"
#include "tuner/search/search.h"
#include "tuner/trials/evaluator.h"
#include "tuner/trials/library_trials.h"

namespace tunerd {

// The trials of one workload within a job: which config is next, and what became of it. For one thread.
class TaskSearch {
 public:
  // Takes up the task where earlier jobs, or this one before it was interrupted, have left it.
  TaskSearch(const Services& services, Reservations& reservations, const pb::JobSpec& spec, Tuning tuning,
             Evaluator evaluator, int64_t calls);
  TaskSearch(const TaskSearch&) = delete;
  TaskSearch& operator=(const TaskSearch&) = delete;

  // Ends the search if there is a reason to, after that many seconds of the job.
  void review(double seconds);
  // Drops the trials under way.
  void close();

  // How many more trials may be under way.
  int64_t room() const;
  // Starts one trial of the `wanted`. Returns false if there is none for now.
  bool start(int64_t wanted);
  // Numbers the trial, and stores it. Returns false if it does not count as one.
  bool store(db::Connection& writer, Evaluation& evaluation, int64_t index);
  // Once the trial is on disk.
  void learn(const pb::Trial& trial);
  // A config that leads a similar task. It goes before the search's next one, and displaces the last
  // suggestion.
  void suggest(const std::string& config, double time_ms);

  const Tuning& tuning() const { return tuning_; }
  const StoppingRule& stopping() const { return stopping_; }
  Prospect::Claim claim() const;
  // Of this job.
  int64_t trials() const { return trials_; }
  int64_t under_way() const { return std::ssize(under_way_); }
  double best_ms() const { return prospect_.best_ms(); }
  // Why it has ended. Empty while it goes on.
  const std::string& reason() const { return reason_; }
  const std::vector<std::string>& learned_from() const { return learned_from_; }

 private:
  struct UnderWay {
    std::optional<Point> point;  // None for a library's config.
    Reservations::Ticket ticket;
  };

  bool learns_from_others() const { return spec_.tuner() == "xgb" && !spec_.no_transfer(); }
  void for_each_past_trial(const std::function<void(const db::PastTrial&)>& visit) const;
  std::optional<Point> locate(const std::string& config) const;
  void queue_earlier_winners();
  void open_search();
  void teach(const Point& point, double time_ms, bool config_failed);
  bool start_favourite();
  bool start_searched(int64_t wanted);
  bool start_trial(const Point& point);
  bool start_library_trial(bool out_of_turn);
  void keep_provisionally(db::Connection& writer, const Evaluation& evaluation) const;

  const Services& services_;
  Reservations& reservations_;
  const pb::JobSpec& spec_;
  const Tuning tuning_;
  const TemplateSpace space_;
  Evaluator evaluator_;
  StoppingRule stopping_;
  Prospect prospect_;
  LibraryTrials library_trials_;
  // Made only when it is needed, so that it starts from all that the job's other tasks have found by then.
  std::unique_ptr<Search> search_;
  std::deque<Point> favourites_;
  std::optional<Point> suggestion_;
  double suggestion_ms_ = 0;  // Its time in the other task.
  std::vector<Point> held_by_others_;
  std::unordered_set<std::string> tried_;  // By this job.
  std::map<std::string, UnderWay> under_way_;
  int64_t trials_ = 0;
  std::string reason_;
  std::vector<std::string> learned_from_;
};

}  // namespace tunerd

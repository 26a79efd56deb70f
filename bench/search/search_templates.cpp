// search_templates [FOLDER [LAYERS [TRIALS [TRANSFER_TRIALS]]]]: how many trials the search needs on the CPU
// to come within 5% of the best of a long job, for the resnet18 layers (all, or as 1,4,7, from 0).
// The databases stay in FOLDER, and a later run goes on from them.

#include <algorithm>
#include <format>
#include <map>
#include <nlohmann/json.hpp>
#include <set>

#include "bench/arguments.h"
#include "bench/search/retiming.h"
#include "bench/workloads.h"
#include "runner/timing.h"

namespace tunerd::bench {
namespace {

using namespace testing;

constexpr size_t finalist_count = 8;
constexpr double near = 1.05;

struct Course {
  std::vector<Json> trials;
  bool had_history = false;
};

// Tunes until the database has that many trials of the layer.
Course course_of(const std::string& db, const Workload& layer, int64_t wanted, const Words& flags) {
  const auto stored = [&] {
    Course course;
    for (const Json& job : tune(db, {"jobs"}).lines()) {
      if (job["shape"] != layer.shape) continue;
      if (course.trials.empty()) course.had_history = !job["learned_from"].empty();
      std::ranges::move(tune(db, {"trials", "--job", job["job"].dump()}).lines(),
                        std::back_inserter(course.trials));
    }
    return course;
  };
  if (const int64_t missing = wanted - std::ssize(stored().trials); missing > 0) {
    tune(db, flags + Words{"--task", layer.task, "--shape", layer.shape, "--target", "cpu", "--provider",
                           "own", "--trials", concat(missing)});
  }
  return stored();
}

// By their number, the configs that would have been finalists had the job ended with them.
std::map<size_t, std::string> contenders_of(const Course& course) {
  std::map<size_t, std::string> contenders;
  std::multiset<double> fastest;
  for (size_t i = 0; i < course.trials.size(); ++i) {
    const Json& time = course.trials[i]["time_ms"];
    if (time.is_null()) continue;
    if (std::distance(fastest.begin(), fastest.insert(time.get<double>())) <
        static_cast<ptrdiff_t>(finalist_count))
      contenders[i + 1] = course.trials[i]["config"].dump();
  }
  return contenders;
}

double trials_needed(const std::map<size_t, std::string>& contenders,
                     const std::map<std::string, double>& times, double best) {
  const auto found = std::ranges::find_if(
      contenders, [&](const auto& entry) { return times.at(entry.second) <= near * best; });
  return found == contenders.end() ? INFINITY : static_cast<double>(found->first);
}

std::vector<Workload> chosen_layers(const std::string& choice) {
  std::vector<Workload> all;
  for (const ListedWorkload& row : listed_workloads()) {
    if (row.set == "resnet18") all.push_back(make_operator(row.workload)->workload());
  }
  if (choice == "all") return all;
  std::vector<Workload> layers;
  for (const std::string& word : split(choice, ",")) {
    const int64_t number = parse_integer(word).value_or(-1);
    if (number < 0 || number >= std::ssize(all))
      throw InputError(concat("LAYERS: expected all, or numbers below ", all.size(), ", not '", word, '\''));
    layers.push_back(all[number]);
  }
  return layers;
}

bool benchmark(const Arguments& arguments) {
  const std::filesystem::path folder =
      std::filesystem::absolute(arguments.text(0, program_path("../bench/results")));
  const std::vector<Workload> layers = chosen_layers(arguments.text(1, "all"));
  const int64_t trials = arguments.number(2, "TRIALS", 2000);
  const int64_t transfer_trials = arguments.number(3, "TRANSFER_TRIALS", 200);
  std::filesystem::create_directories(folder);
  std::vector<double> alone;
  std::vector<double> with_transfer;
  for (const Workload& layer : layers) {
    const Course cold = course_of(folder / "alone.db", layer, trials, {"--no-transfer"});
    // As in a model, each layer learns from those before it.
    const Course warm = course_of(folder / "transfer.db", layer, transfer_trials, {"--seed", "1"});
    const std::map<size_t, std::string> of_cold = contenders_of(cold);
    const std::map<size_t, std::string> of_warm = contenders_of(warm);
    std::map<std::string, double> times;
    for (const auto* contenders : {&of_cold, &of_warm}) {
      for (const auto& entry : *contenders) times[entry.second];
    }
    time_again(*make_operator(layer), times);
    double best = INFINITY;
    for (const auto& entry : of_cold) best = std::min(best, times[entry.second]);
    alone.push_back(trials_needed(of_cold, times, best));
    std::cout << std::format("{}: {:.4g} ms after {} trials; within 5% after {}", layer.shape, best,
                             cold.trials.size(), alone.back());
    if (warm.had_history) {
      const double needed = with_transfer.emplace_back(trials_needed(of_warm, times, best));
      std::cout << ", and with transfer after "
                << (std::isinf(needed) ? concat("more than ", warm.trials.size()) : concat(needed));
    }
    std::cout << '\n' << std::flush;
  }
  std::cout << "median: " << median(alone) << " (target 100)\n";
  if (!with_transfer.empty()) std::cout << "with transfer: " << median(with_transfer) << " (target 40)\n";
  return median(alone) <= 100 && (with_transfer.empty() || median(with_transfer) <= 40);
}

}  // namespace
}  // namespace tunerd::bench

int main(int argc, char** argv) {
  return tunerd::bench::run(argc, argv, tunerd::bench::benchmark);
}

// model_budget MODEL.onnx [FOLDER [SECONDS]]: how near a model's kernels are, after a short job, to those of
// a job with ten times its trials and another seed. The databases stay in FOLDER, and a later run goes on
// from them.

#include <format>
#include <nlohmann/json.hpp>

#include "bench/arguments.h"
#include "bench/search/retiming.h"

namespace tunerd::bench {
namespace {

using namespace testing;

// The rest is for starting, and for finals that run late.
constexpr double searching_share = 0.96;

// The same command resumes a job that was cut short.
Json job_in(const std::filesystem::path& db, const Words& words) {
  const std::filesystem::path kept = std::filesystem::path(db).replace_extension("json");
  if (!std::filesystem::exists(kept)) {
    const auto start = std::chrono::steady_clock::now();
    Json job = tune(db, words + Words{"--target", "cpu"}).json();
    job["wall_seconds"] =
        std::max(job["seconds"].get<double>(),
                 std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
    write_file(kept, job.dump());
  }
  return Json::parse(read_file(kept));
}

bool benchmark(const Arguments& arguments) {
  if (arguments.words.empty()) throw InputError("usage: model_budget MODEL.onnx [FOLDER [SECONDS]]");
  const Words model{"--model", std::filesystem::absolute(arguments.text(0))};
  const std::filesystem::path folder =
      std::filesystem::absolute(arguments.text(1, program_path("../bench/results")));
  const auto seconds = static_cast<double>(arguments.number(2, "SECONDS", 300));
  std::filesystem::create_directories(folder);
  const Json brief =
      job_in(folder / "model-short.db", model + Words{"--time-budget", concat(searching_share * seconds)});
  const Json full =
      job_in(folder / "model-long.db",
             model + Words{"--trials", concat(10 * brief["trials"].get<int64_t>()), "--seed", "1"});
  double brief_ms = 0;
  double full_ms = 0;
  std::cout << "calls  trials      ms  trials      ms  task\n";
  for (size_t i = 0; i < brief["tasks"].size(); ++i) {
    const Json& task = brief["tasks"][i];
    const Json& rival = full["tasks"].at(i);
    const std::string early = task.at("best_own").at("config").dump();
    const std::string late = rival.at("best_own").at("config").dump();
    std::map<std::string, double> times{{early, 0}, {late, 0}};
    time_again(*make_operator({.task = task["task"],
                               .shape = task["shape"],
                               .dtype = task["dtype"],
                               .epilogue = task["epilogue"]}),
               times);
    const auto calls = task["count"].get<double>();
    brief_ms += calls * times[early];
    full_ms += calls * times[late];
    std::cout << std::format("{:5} {:7} {:7.4f} {:7} {:7.4f}  {} {}\n", calls, task["trials"].get<int64_t>(),
                             times[early], rival["trials"].get<int64_t>(), times[late],
                             task["shape"].get<std::string>(), task["epilogue"].get<std::string>());
  }
  for (const auto& [job, sum] : {std::pair(&brief, brief_ms), std::pair(&full, full_ms)}) {
    std::cout << std::format("{} trials in {:.0f} s: the kernels sum to {:.3f} ms\n",
                             (*job)["trials"].get<int64_t>(), (*job)["wall_seconds"].get<double>(), sum);
  }
  std::cout << std::format("short over long: {:.3f} (target 1.05)\n", brief_ms / full_ms);
  return brief_ms <= 1.05 * full_ms && brief["wall_seconds"].get<double>() <= seconds;
}

}  // namespace
}  // namespace tunerd::bench

int main(int argc, char** argv) {
  return tunerd::bench::run(argc, argv, tunerd::bench::benchmark);
}

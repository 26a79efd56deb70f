#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_container_properties.hpp>
#include <cmath>
#include <cstdlib>
#include <map>
#include <set>
#include <thread>

#include "base/random.h"
#include "runner/worker/device_lock.h"
#include "tests/system/pool/fixtures.h"

namespace tunerd::testing {
namespace {

const Words json{"--json"};
const Failure wrong_answer{Stage::compare, Status::wrong_answer, Blame::config, "y[0] is wrong"};

// Gives each kernel the time that the function has for its config.
Script timed_by(const std::function<double(const std::string& config, bool in_the_finals)>& time_of) {
  return [time_of](const pb::Task& task) {
    pb::Result result = made_up_result(task);
    for (int i = 0; i < result.timings_size(); ++i) {
      result.mutable_timings(i)->set_time_ms(
          time_of(task.measure().kernels(i).source(), task.measure().mode() == pb::MeasureTask::RACE));
    }
    return std::vector{result};
  };
}

TEST_CASE("the programs start in any order, and a job says what it waits for") {
  Pool pool;
  pool.daemon.reset();
  const auto runner = pool.start_runner();
  const auto tune = pool.start_tune(tiny + trials(3) + json);
  runner->await_log(
      concat("waiting for the daemon server=", pool.address, R"( reason="Connection refused")"));
  tune->await_log(concat("waiting for tunerd at ", pool.address, ": Connection refused"));
  pool.daemon = pool.start_daemon();
  tune->await_log("waiting for a builder");
  const auto builder = pool.start_builder();
  CHECK(success_of(*tune).at("valid") == 3);
  CHECK_THAT(pool.ledger.audit(3), Catch::Matchers::IsEmpty());
}

TEST_CASE("a runner serves each visible GPU of its host") {
  Pool pool;
  pool.use_stand_in_gpu();
  pool.environment.emplace_back("TUNERD_STAND_IN_DEVICES=3");
  const auto all = pool.start_runner({"--target", "cuda", "--name", "all"});
  pool.environment.emplace_back("CUDA_VISIBLE_DEVICES=2,0");
  const auto some = pool.start_runner({"--target", "cuda", "--name", "some"});
  REQUIRE(eventually([&] { return pool.ask({"workers"}).lines().size() == 5; }));
  const std::vector<Json> gpus = pool.slots_of("all");
  const std::vector<Json> visible = pool.slots_of("some");
  REQUIRE(std::set{gpus.at(0).at("identity"), gpus.at(1).at("identity"), gpus.at(2).at("identity")}.size() ==
          3);
  CHECK(visible.at(0).at("identity") == gpus.at(2).at("identity"));
  CHECK(visible.at(1).at("identity") == gpus.at(0).at("identity"));

  const auto builder = pool.start_builder();
  const Words check{"check",    "--task", "dense",    "--shape", "m=4,n=8,k=8",
                    "--target", "cuda",   "--sample", "2"};
  const Words on_the_gpus = check + Words{"--provider", "own", "--device", gpus[0].at("device")};
  for (const Json& trial : pool.ask(on_the_gpus).lines()) CHECK(trial.at("status") == "ok");
  int64_t tasks = 0;
  for (const Json& slot : pool.ask({"workers"}).lines())
    tasks += slot.at("role") == "runner" ? slot.at("tasks").get<int64_t>() : 0;
  CHECK(tasks == 2);
}

TEST_CASE("runners that share a device wait for whoever holds it") {
  Pool pool;
  setenv("TUNERD_LOCK_DIR", pool.path("").c_str(), 1);
  std::optional<DeviceLock> held(std::in_place, "cpu");
  const auto builder = pool.start_builder();
  const auto first = pool.start_runner();
  const auto second = pool.start_runner();
  const auto tune = pool.start_tune(tiny + trials(6) + json);
  const auto is_measuring = [](const Json& slot) {
    return slot.at("role") == "runner" && slot.at("state") == "busy";
  };
  REQUIRE(eventually([&] { return std::ranges::any_of(pool.ask({"workers"}).lines(), is_measuring); }));
  // Many times what the trial would take.
  std::this_thread::sleep_for(std::chrono::milliseconds(500));
  CHECK(pool.ledger.trials() == 0);
  held.reset();
  success_of(*tune);
  CHECK_THAT(pool.ledger.audit(6), Catch::Matchers::IsEmpty());
}

TEST_CASE("work goes to the matching model alone, and models are never ranked together") {
  Pool pool;
  const Script ten_times_slower = [](const pb::Task& task) {
    pb::Result result = made_up_result(task);
    for (pb::Timing& timing : *result.mutable_timings()) timing.set_time_ms(10 * timing.time_ms());
    return std::vector{result};
  };
  const FakeFleet fleet(pool.address, {FakeWorker::builder("builder"), FakeWorker::runner("fast", "Fast"),
                                       FakeWorker::runner("slow", "Slow").with(ten_times_slower)});
  fleet.await_connected();
  const Outcome unclear = pool.tune(roomy + trials(5));
  CHECK(unclear.code == 2);
  CHECK_THAT(unclear.err, ContainsSubstring("--device Fast") && ContainsSubstring("--device Slow"));

  pool.ask(roomy + trials(20) + Words{"--device", "Fast"});
  CHECK(pool.slots_of("slow").at(0).at("tasks") == 0);
  CHECK(pool.tune(Words{"best", "--device", "Slow"} + roomy).code == 3);
  pool.ask(roomy + trials(20) + Words{"--device", "Slow"});
  CHECK(pool.ledger.texts("SELECT DISTINCT job || worker FROM trials") == Words{"1fast", "2slow"});
  CHECK(pool.ask(Words{"best", "--device", "Slow"} + roomy).json().at("time_ms") >= 10);
  CHECK(pool.ask(Words{"best", "--device", "Fast"} + roomy).json().at("time_ms") <= 2);

  pool.ask({"--task", "dense", "--target", "cuda:sm_90", "--trials", "1", "--detach"});
  pool.await_activity("waiting for a runner that matches --target cuda:sm_90; the pool has");
}

TEST_CASE("jobs get equal shares of a device's time, however long their trials take") {
  Pool pool;
  for (const char* shape : {"c=16,h=14,w=14,k=64,r=3,s=3", "c=32,h=14,w=14,k=64,r=3,s=3"})
    pool.ask(roomy + trials(1000) + Words{"--shape", shape, "--detach"});
  // Counted from when both jobs are past their first trial, which goes alone.
  std::atomic<int> short_trials = 0;
  std::atomic<int> long_trials = 0;
  const Script by_shape = [&, leased = std::map<bool, int>()](const pb::Task& task) mutable {
    const bool is_short = task.measure().workload().shape().find("c=16") != std::string::npos;
    ++leased[is_short];
    if (leased[true] > 2 && leased[false] > 2 && long_trials < 20) ++(is_short ? short_trials : long_trials);
    return std::vector{made_up_result(task, is_short ? 0.02 : 0.08)};
  };
  const FakeFleet fleet(pool.address,
                        {FakeWorker::builder("builder", 8), FakeWorker::runner("runner").with(by_shape)});
  REQUIRE(eventually([&] { return long_trials == 20; }));
  // Equal time means 80, and equal counts 20.
  CHECK(short_trials > 40);
  CHECK(short_trials < 120);
}

TEST_CASE("two jobs on one task never measure the same config") {
  Pool pool;
  for (int job = 0; job < 2; ++job) pool.ask(roomy + trials(60) + Words{"--detach"});
  const FakeFleet fleet(pool.address, {FakeWorker::builder("builder"), FakeWorker::runner("runner")});
  for (const char* job : {"1", "2"}) pool.ask({"watch", job});
  CHECK_THAT(pool.ledger.audit(60), Catch::Matchers::IsEmpty());
}

TEST_CASE("a built kernel is reused while it fits the cache") {
  const auto builds_of_a_second_job = [](const char* limit) {
    Pool pool({"--kernel-cache", limit});
    const FakeFleet fleet(pool.address, {FakeWorker::builder("builder"), FakeWorker::runner("runner")});
    const auto builds = [&] { return pool.slots_of("builder").at(0).at("tasks").get<int>(); };
    pool.ask(roomy + trials(30));
    const int before = builds();
    // Another task, but the same seed and so the same kernels.
    pool.ask(roomy + trials(30) + Words{"--cache", "cold"});
    CHECK(pool.ask(Words{"best", "--cache", "cold"} + roomy).json().at("job") == 2);
    CHECK(pool.ask(Words{"best"} + roomy).json().at("job") == 1);
    return builds() - before;
  };
  CHECK(builds_of_a_second_job("1M") == 0);
  CHECK(builds_of_a_second_job("2K") >= 27);
}

TEST_CASE("a host whose devices give wrong answers is set aside and named, and no config is blamed") {
  Pool pool;
  const FakeFleet bad(pool.address, {FakeWorker::builder("builder"),
                                     FakeWorker::runner("bad-host", "Fake", 2).with(failing(wrong_answer))});
  {
    const FakeFleet good(pool.address, {FakeWorker::runner("good-host").with(taking(0.005))});
    bad.await_connected();
    good.await_connected();
    pool.ask(roomy + trials(60));
    CHECK_THAT(pool.ledger.audit(60), Catch::Matchers::IsEmpty());
    for (const Json& slot : pool.slots_of("bad-host")) CHECK(slot.at("state") == "set aside");
    CHECK(pool.slots_of("good-host").at(0).at("state") == "idle");
    CHECK_THAT(pool.daemon->log(), Catch::Matchers::Matches("[^]*set aside[^\n]*bad-host[^]*"));
  }
  pool.ask(roomy + trials(1) + Words{"--detach"});
  pool.await_activity("set aside until they reconnect: bad-host");
}

TEST_CASE("a faulty device that is alone in the pool harms no record and condemns no config") {
  Pool pool;
  const FakeFleet builder(pool.address, {FakeWorker::builder("builder")});
  const auto job_on = [&](const FakeWorker& runner, int count) {
    const FakeFleet fleet(pool.address, {runner});
    fleet.await_connected();
    REQUIRE(eventually([&] { return pool.ask({"workers"}).lines().size() == 2; }));
    return pool.tune(roomy + trials(count) + Words{"--json"}).json();
  };
  const FakeWorker bad = FakeWorker::runner("bad").with(failing(wrong_answer));
  const auto first_config = [&](const Json& job) {
    return pool.ask({"trials", "--job", job.at("job").dump()}).lines().at(0).at("config");
  };
  const Json hopeless = job_on(bad, 20);
  const Json sound = job_on(FakeWorker::runner("good"), 5);
  CHECK(first_config(sound) == first_config(hopeless));

  for (const int count : {2, 20}) {
    const Json job = job_on(bad, count);
    CHECK(job.at("state") == "failed");
    CHECK(job.at("failures").at("infrastructure") == job.at("trials"));
    CHECK(job.at("best") == sound.at("best"));
  }
  CHECK(pool.ledger.number("SELECT count(*) FROM disqualified") == 0);
}

TEST_CASE("a finalist that fails while the others pass is never served") {
  Pool pool;
  std::string fastest;
  const Script fails_in_the_finals = [&](const pb::Task& task) {
    for (const pb::Artifact& kernel : task.measure().kernels()) {
      const bool races = task.measure().mode() == pb::MeasureTask::RACE;
      if (races && kernel.source() == fastest) return failing(wrong_answer)(task);
      if (fastest.empty() || made_up_ms(kernel.source()) < made_up_ms(fastest)) fastest = kernel.source();
    }
    return taking(0)(task);
  };
  const FakeFleet fleet(
      pool.address, {FakeWorker::builder("builder"), FakeWorker::runner("one").with(fails_in_the_finals)});
  const Json best = pool.ask(roomy + trials(6)).json().at("best");
  CHECK(best.at("config") != Json::parse(fastest));
  CHECK(pool.ledger.number("SELECT count(*) FROM disqualified") == 1);
}

TEST_CASE("a job whose finalists all fail keeps the whole report of one as its cause") {
  Pool pool;
  const Failure hang{Stage::run, Status::timeout, Blame::config, "it did not return", "the driver's words"};
  const Script hangs_in_the_finals = [&](const pb::Task& task) {
    return task.measure().mode() == pb::MeasureTask::RACE ? failing(hang)(task) : taking(0)(task);
  };
  const FakeFleet fleet(
      pool.address, {FakeWorker::builder("builder"), FakeWorker::runner("one").with(hangs_in_the_finals)});
  const Json job = pool.tune(roomy + trials(3) + json).json();
  CHECK(job.at("state") == "failed");
  CHECK(job.at("valid") == 3);
  const Json& cause = job.at("cause");
  CHECK(cause.at("kind") == "timeout");
  CHECK(cause.at("log") == hang.log);
  CHECK(cause.at("reproduce").get<std::string>().starts_with("tune check "));

  const Site elsewhere;
  write_file(elsewhere.path("dump"), pool.ask({"dump"}).out);
  elsewhere.ask({"import", elsewhere.path("dump")});
  CHECK(elsewhere.ask({"jobs"}).lines().at(0).at("cause") == cause);
}

TEST_CASE("a first config that is wrong and the fastest is no yardstick, and is never served") {
  Pool pool;
  std::string first;
  const Script first_is_wrong = [&](const pb::Task& task) {
    const std::string& config = task.measure().kernels(0).source();
    if (first.empty()) first = config;
    if (config != first) return taking(0)(task);
    std::vector<pb::Result> results = failing(wrong_answer)(task);
    results[0].add_timings()->set_time_ms(0.01);
    return results;
  };
  const FakeFleet fleet(pool.address,
                        {FakeWorker::builder("builder"), FakeWorker::runner("runner").with(first_is_wrong)});
  const Json job = pool.ask(roomy + trials(10)).json();
  CHECK(job.at("failures") == Json{{"wrong_answer", 1}});
  const Json trial = pool.ask({"trials"}).lines().at(0);
  CHECK(trial.at("status") == "wrong_answer");
  CHECK(trial.at("time_ms").is_null());

  const Json later = pool.ask(roomy + trials(5)).json();
  CHECK(later.at("valid") == 5);
  CHECK(later.at("best").at("default_time_ms").is_null());
  for (const Json& record : pool.ask(Words{"records"} + roomy).lines())
    CHECK(record.at("config") != trial.at("config"));
}

TEST_CASE("neither the default nor the served kernel gives way to one that only seemed faster") {
  Pool pool;
  std::vector<std::string> seen;
  size_t truly_fastest = 0;
  // Each trial seems faster than all before it.
  const Script flattering = timed_by([&](const std::string& config, bool in_the_finals) {
    if (in_the_finals) return config == seen.at(truly_fastest) ? 1.0 : 1.1;
    seen.push_back(config);
    return 1 - 0.001 * static_cast<double>(seen.size());
  });
  truly_fastest = GENERATE(0, 19);
  const FakeFleet fleet(pool.address,
                        {FakeWorker::builder("builder"), FakeWorker::runner("runner").with(flattering)});
  for (int job = 0; job < 2; ++job) {
    const Json best = pool.ask(roomy + trials(20)).json().at("best");
    CHECK(best.at("config") == Json::parse(seen.at(truly_fastest)));
    CHECK(best.at("time_ms") == 1.0);
    CHECK(best.at("default_time_ms") == (truly_fastest == 0 ? 1.0 : 1.1));
  }
}

TEST_CASE("no command serves atomic sums to --deterministic, though they are the fastest") {
  Pool pool;
  const Script atomics_win = timed_by([](const std::string& config, bool) {
    return made_up_ms(config) * (config.find("atomic") == std::string::npos ? 3 : 1);
  });
  const FakeFleet fleet(pool.address,
                        {FakeWorker::builder("builder"),
                         FakeWorker::runner("runner", "Fake", 1, "cuda:sm_80").with(atomics_win)});
  const Words sum{"--task", "dense", "--shape", "m=16,n=16,k=8192", "--target", "cuda"};
  const Json record = pool.ask(sum + trials(30)).json().at("best");
  REQUIRE(record.at("config").at("combine") == "atomic");

  const Words deterministic = sum + Words{"--deterministic"};
  for (const Words& command : {Words{"best"},
                               {"export", "--name", "sum", "--out", pool.path("out")},
                               {"lock", "--file", pool.path("tunerd.lock")}}) {
    CHECK(pool.tune(command + deterministic).code == 3);
  }
  CHECK_THAT(pool.tune(Words{"best", "--nearest", "--json"} + deterministic).out,
             !ContainsSubstring(R"("atomic")"));
  CHECK(pool.ask(deterministic + trials(30)).json().at("best").at("time_ms") >= 3);
  CHECK_THAT(pool.ask({"trials", "--job", "2"}).out, !ContainsSubstring("atomic"));
  CHECK(pool.ask(Words{"best"} + sum).json() == record);
}

TEST_CASE("a config that fails on every device is blamed, and no worker is") {
  Pool pool;
  const Script some_fail = [](const pb::Task& task) {
    return made_up_ms(task.measure().kernels(0).source()) > 1.8 ? failing(wrong_answer)(task)
                                                                : taking(0)(task);
  };
  const FakeFleet fleet(pool.address,
                        {FakeWorker::builder("builder"), FakeWorker::runner("one").with(some_fail),
                         FakeWorker::runner("two").with(some_fail)});
  fleet.await_connected();
  pool.ask(roomy + trials(50));
  for (const Json& trial : pool.ask({"trials"}).lines())
    CHECK((trial.at("status") == "ok" || trial.at("status") == "wrong_answer"));
  CHECK(pool.ledger.number("SELECT count(*) FROM trials WHERE blame = 'config'") > 0);
  for (const Json& slot : pool.ask({"workers"}).lines()) CHECK(slot.at("state") != "set aside");
}

TEST_CASE("an answer with no usable time never reaches the database") {
  Pool pool;
  const Script no_number = [](const pb::Task& task) {
    pb::Result result = made_up_result(task);
    result.mutable_timings(0)->set_time_ms(NAN);
    return std::vector{result};
  };
  const FakeFleet fleet(pool.address,
                        {FakeWorker::builder("builder"), FakeWorker::runner("odd").with(no_number),
                         FakeWorker::runner("sound")});
  fleet.await_connected();
  pool.ask(roomy + trials(20));
  CHECK(pool.ledger.texts("SELECT DISTINCT worker || ' ' || status FROM trials") == Words{"sound ok"});
}

TEST_CASE("a worker of another version is told so, and exits") {
  Pool pool;
  Proxy network(pool.address);
  network.damage(template_versions(), 1);
  const Outcome outcome = pool.start("tune-builder", {"--server", network.address()})->wait();
  CHECK(outcome.code == 1);
  CHECK_THAT(outcome.err,
             ContainsSubstring("incompatible versions") && ContainsSubstring("Install the same release"));

  FakeWorker newer = FakeWorker::builder("newer");
  newer.hello.set_protocol(protocol_version + 1);
  const FakeFleet fleet(pool.address, {newer});
  pool.daemon->await_log(concat("protocol ", protocol_version + 1));
  CHECK(pool.ask({"workers"}).lines().empty());
}

TEST_CASE("a detached job can be listed, watched and cancelled") {
  Pool pool;
  CHECK(pool.ask(roomy + trials(100) + Words{"--detach"}).json().at("state") == "running");
  pool.await_activity("waiting for a runner that matches --target cpu");
  const auto watch = pool.start_tune({"watch", "1", "--json"});
  watch->await_log("waiting for a runner");
  {
    const FakeFleet fleet(pool.address, {FakeWorker::builder("builder").with(answering_only(12)),
                                         FakeWorker::runner("runner")});
    pool.ledger.await_trials(12);
    const Json job = pool.ask({"cancel", "1"}).json();
    CHECK(job.at("state") == "cancelled");
    CHECK(job.at("trials") == 12);
    CHECK(job.at("best").at("confirmed") == true);
  }
  CHECK(watch->wait().code == 1);
  CHECK(pool.ask({"jobs"}).json().at("state") == "cancelled");
  CHECK(pool.tune({"watch", "7"}).code == 3);
  CHECK(pool.tune({"cancel", "7"}).code == 3);

  // A cancelled job is over for good, and one that has no worker can be cancelled too.
  CHECK(pool.ask(roomy + trials(100) + Words{"--detach"}).json().at("job") == 2);
  CHECK(pool.ask({"cancel", "2"}).json().at("state") == "cancelled");
}

TEST_CASE("a lucky trial does not win, even where luck fills the finals") {
  Pool pool;
  const Script noisy = [random = Random(1)](const pb::Task& task) mutable {
    pb::Result result = made_up_result(task);
    for (pb::Timing& timing : *result.mutable_timings()) {
      std::vector<double> samples(task.measure().mode() == pb::MeasureTask::RACE ? 61 : 1);
      for (double& sample : samples)
        sample = timing.time_ms() * (0.95 + 0.1 * random.fraction()) * (random.below(100) == 0 ? 0.5 : 1);
      std::ranges::sort(samples);
      timing.set_time_ms(samples[samples.size() / 2]);
    }
    return std::vector{result};
  };
  const FakeFleet fleet(
      pool.address, {FakeWorker::builder("builder", 8), FakeWorker::runner("runner", "Fake", 8).with(noisy)});
  const Json best = pool.ask(roomy + trials(3000)).json().at("best");
  REQUIRE(pool.ledger.number("SELECT count(*) FROM trials WHERE time_ms < 0.94") > 8);
  const double truth =
      made_up_ms(pool.ledger.texts("SELECT config FROM records WHERE confirmed ORDER BY id DESC").at(0));
  CHECK(truth < 1.05);
  CHECK(std::abs(best.at("time_ms").get<double>() / truth - 1) < 0.03);
}

TEST_CASE("a log of 1 MiB arrives whole, and a job whose trials all fail alike stops early") {
  Pool pool;
  std::string log;
  for (int line = 1; log.size() < (1 << 20); ++line)
    log += concat("kernel.cu(", line, "): error: 100% “unknown”\n");
  const Failure refusal{Stage::compile, Status::compile_error, Blame::config, "unknown architecture", log};
  const FakeFleet fleet(
      pool.address, {FakeWorker::builder("builder").with(failing(refusal)), FakeWorker::runner("runner")});
  const Outcome outcome = pool.tune(roomy + trials(200) + json);
  CHECK(outcome.code == 1);
  const Json job = outcome.json();
  CHECK(job.at("trials") == 8);
  CHECK(job.at("failures") == Json{{"compile_error", 8}});
  CHECK(job.at("cause").at("message") == "unknown architecture");
  CHECK((job.at("cause").at("log") == log));
  for (const Json& trial : pool.ask({"trials"}).lines()) CHECK((trial.at("failure").at("log") == log));
}

TEST_CASE("a builder that cannot build for the runner's GPU is named as the cause") {
  Pool pool;
  const FakeFleet fleet(pool.address, {FakeWorker::runner("runner", "Fake", 1, "cuda:sm_120")});
  pool.environment.push_back("TUNERD_NVRTC=" + pool.path("no-nvrtc"));
  const auto builder = pool.start_builder({"--name", "bare-builder"});
  const Outcome outcome =
      pool.tune(Words{"--task", "dense", "--shape", "m=4,n=8,k=8", "--target", "cuda"} + trials(1) + json);
  CHECK(outcome.code == 1);
  CHECK(outcome.json().at("failures") == Json{{"compile_error", 1}});
  CHECK_THAT(outcome.err, ContainsSubstring("no-nvrtc"));
  CHECK(pool.ledger.texts("SELECT worker || settled FROM trials") == Words{"bare-builder0"});
}

TEST_CASE("a runner with no memory for the reference blames no config, and harms no earlier result") {
  Pool pool;
  // The reference has 32 MiB of sums.
  const Words wide{"--task", "dense", "--shape", "m=2048,n=2048,k=1", "--provider", "own"};
  const auto builder = pool.start_builder();
  const auto job_on = [&](const Words& runner_flags, int count) {
    const auto runner = pool.start_runner(Words{"--target", "cpu"} + runner_flags);
    return pool.tune(wide + trials(count) + json);
  };
  const Json sound = job_on({}, 1).json();
  const Words committed = pool.ledger.snapshot();

  const Outcome starved = job_on({"--memory-limit", "24M"}, 100);
  CHECK(starved.code == 1);
  const Json job = starved.json();
  CHECK(job.at("failures") == Json{{"over_limit", 3}});
  CHECK(job.at("cause").at("blame") == "task");
  CHECK_THAT(job.at("cause").at("message"), ContainsSubstring("--memory-limit of 24"));
  CHECK(job.at("best") == sound.at("best"));
  CHECK(pool.ledger.still_holds(committed));
  CHECK(pool.ledger.number("SELECT count(*) FROM trials WHERE job = 2 AND settled") == 0);
}

TEST_CASE("tensors that do not fit the device are refused before any trial") {
  Pool pool;
  FakeWorker small = FakeWorker::runner("runner", "Small", 1, "cuda:sm_75");
  small.hello.mutable_slots(0)->mutable_device()->set_memory_bytes(int64_t{2} << 30);
  const auto early = pool.start_tune(
      Words{"--task", "conv2d", "--shape", "n=128,c=64,h=224,w=224,k=64,r=3,s=3,pad=1"} + trials(9));
  pool.await_activity("waiting for a runner");
  const FakeFleet fleet(pool.address, {small});
  const Outcome outcome = early->wait();
  CHECK(outcome.code == 2);
  CHECK_THAT(outcome.err, ContainsSubstring("too large for Small"));
  CHECK(pool.ledger.trials() == 0);
}

}  // namespace
}  // namespace tunerd::testing

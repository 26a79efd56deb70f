#include "worker/supervisor.h"

#include <array>
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include "base/cores.h"
#include "builder/cpu/compile.h"
#include "proto/convert.h"
#include "runner/cpu/cpu_device.h"
#include "runner/worker/kept_problems.h"
#include "runner/worker/measurement.h"
#include "runner/worker/tasks.h"
#include "schedules/ir/builder.h"

namespace tunerd {
namespace {

using Catch::Matchers::ContainsSubstring;

pb::Result order(Supervisor& supervisor, const std::string& what) {
  pb::Task task;
  task.mutable_build()->set_config(what);
  return supervisor.run(task, [] { return false; });
}

TEST_CASE("whatever ends the child costs one task, with the right blame") {
  const auto [what, kind, blame] = GENERATE(
      table<std::string, std::string, std::string>({{"crash", "crash", "config"},
                                                    {"hang", "timeout", "config"},
                                                    {"ruin", "crash", "config"},
                                                    {"be killed", "infrastructure", "infrastructure"},
                                                    {"crash early", "infrastructure", "infrastructure"}}));
  Supervisor supervisor({TUNERD_UNRULY_CHILD});
  const auto process = [&] { return order(supervisor, "behave").counters().at("process"); };
  const int64_t first = process();
  CHECK(process() == first);
  const pb::Failure failure = order(supervisor, what).failure();
  CHECK(failure.kind() == kind);
  CHECK(failure.blame() == blame);
  CHECK(process() != first);
}

TEST_CASE("a child that hangs outside any kernel is ended, and no config is blamed") {
  Supervisor supervisor({.program = TUNERD_UNRULY_CHILD, .stall_seconds = 1});
  const pb::Failure failure = order(supervisor, "hang in a driver").failure();
  CHECK(failure.blame() == "infrastructure");
  CHECK_THAT(failure.message(), ContainsSubstring("has hung"));
}

TEST_CASE("no new child starts beside one that cannot be ended") {
  Supervisor supervisor({.program = TUNERD_UNRULY_CHILD, .stall_seconds = 1});
  const auto tracer = static_cast<pid_t>(order(supervisor, "be traced").counters().at("tracer"));
  if (tracer == 0) SKIP("this host forbids tracing");
  CHECK(order(supervisor, "hang").failure().kind() == "timeout");
  const pb::Failure failure = order(supervisor, "behave").failure();
  CHECK(failure.blame() == "infrastructure");
  CHECK_THAT(failure.message(), ContainsSubstring("has not ended"));
  kill(tracer, SIGKILL);
  CHECK_FALSE(order(supervisor, "behave").has_failure());
}

TEST_CASE("a crash comes back with all that the child said") {
  Supervisor supervisor({TUNERD_UNRULY_CHILD});
  const pb::Failure failure = order(supervisor, "crash").failure();
  CHECK(failure.stage() == "run");
  CHECK_THAT(failure.message(), ContainsSubstring("signal 6"));
  CHECK(failure.log().ends_with(std::string(1 << 20, 'x') + "last words \\xff"));
}

// Two shares, of which the caller takes the first. Each counts for a while, and then stores to its place in
// y.
ir::Program two_shares(const std::array<int32_t, 2>& counts, const std::array<int32_t, 2>& places) {
  ir::Builder b;
  const ir::View x = b.input({1});
  b.weights({1});
  const ir::View y = b.output({2});
  const ir::View count = b.table("counts", {counts.begin(), counts.end()});
  const ir::View place = b.table("places", {places.begin(), places.end()});
  b.run_stage("count", {.threads = 2}, [&] {
    const ir::Access sum = b.local("sum", {1})(0);
    b.store(sum, b.zero());
    b.loop("step", load(count(b.thread_index())) * 1'000'000,
           [&](const ir::Expr&) { b.multiply_add(sum, load(x(0)), load(x(0))); });
    b.store(y(load(place(b.thread_index())) * (int64_t{1} << 50)), load(sum));
  });
  return b.finish();
}

TEST_CASE("a kernel is blamed for a thread of its own that crashes or hangs, and the runner goes on") {
  if (usable_cores() < 2) SKIP("this needs two cores");
  const DeviceInfo device = open_cpu_device()->info();
  const Architecture& architecture = architecture_named(device.architecture);
  Supervisor runner({TUNERD_RUNNER, {"--child", "--target", "cpu", "--identity", device.identity}});
  const Workload workload{.task = "dense", .shape = "m=1,n=2,k=1", .threads = 2};
  const auto failure_of = [&](const ir::Program& program, double timeout_seconds) {
    pb::Task task;
    pb::MeasureTask& measure = *task.mutable_measure();
    measure.set_mode(pb::MeasureTask::COMPARE);
    measure.set_timeout_seconds(timeout_seconds);
    *measure.mutable_workload() = to_proto(workload);
    *measure.add_kernels() = to_proto(compile_for_cpu(program, architecture));
    return runner.run(task, [] { return false; }).failure();
  };
  constexpr int32_t for_ever = 1 << 30;

  // The caller never gets to take the second share back.
  const pb::Failure crash = failure_of(two_shares({for_ever, 0}, {0, 1}), 60);
  CHECK(crash.kind() == "crash");
  CHECK(crash.blame() == "config");
  CHECK(crash.stage() == "run");

  // The caller sleeps until the worker is done.
  const pb::Failure hang = failure_of(two_shares({30, for_ever}, {0, 0}), 0.5);
  CHECK(hang.kind() == "timeout");
  CHECK(hang.blame() == "config");

  const ConfigSpace space = make_operator(workload)->space(architecture);
  CHECK(failure_of(space.lower(space.default_point()), 60).message().empty());
}

TEST_CASE("a kernel with a wrong answer is never timed, even beside a right one") {
  const auto kernel_for = [](const std::string& shape, const std::string& name) {
    const Architecture& architecture = architecture_named(name);
    const ConfigSpace space = make_operator({"conv2d", shape})->space(architecture);
    return to_proto(compile_for_cpu(space.lower(space.default_point()), architecture));
  };
  auto device = open_cpu_device();
  const std::string architecture = device->info().architecture;
  RunnerTasks tasks(std::move(device));
  pb::Task task;
  pb::MeasureTask& measure = *task.mutable_measure();
  measure.set_mode(pb::MeasureTask::RACE);
  *measure.mutable_workload() = to_proto(Workload{"conv2d", "c=2,h=5,w=5,k=3,r=2,s=2,pad=1x1x0x0"});
  *measure.add_kernels() = kernel_for(measure.workload().shape(), architecture);
  CHECK(tasks.run(task, [](Stage, double) {}).timings_size() == 1);

  *measure.add_kernels() = kernel_for("c=2,h=5,w=5,k=3,r=2,s=2,pad=0x0x1x1", architecture);
  bool timed = false;
  Status status = Status::ok;
  try {
    tasks.run(task, [&](Stage stage, double) { timed = timed || stage == Stage::measure; });
  } catch (const TrialError& error) {
    status = error.failure().kind;
  }
  CHECK(status == Status::wrong_answer);
  CHECK_FALSE(timed);
}

TEST_CASE("a cold sample is one call where each call needs a flush, and many where operands rotate") {
  struct QuickKernel : TimedKernel {
    Sample time(int64_t calls, CacheMode cache) override {
      CHECK(cache == CacheMode::cold);
      latest_calls = calls;
      return {0.005};
    }
    int64_t latest_calls = 0;
  };
  struct NamedDevice : Device {
    const DeviceInfo& info() const override { return description; }
    std::unique_ptr<LoadedKernel> load(const Artifact&, const Inputs&) override { return nullptr; }
    DeviceInfo description;
  } device;
  device.description = {.kind = GENERATE("cpu", "cuda"), .identity = "cold-samples-test"};
  pb::MeasureTask task;
  task.set_mode(GENERATE(pb::MeasureTask::TIME, pb::MeasureTask::RACE));
  task.set_cache("cold");
  task.add_kernels();
  const bool is_a_users = GENERATE(false, true);
  if (is_a_users) task.mutable_workload()->mutable_kernel();
  const auto kernel = std::make_shared<QuickKernel>();
  measure_kernels(
      device, task, [](Stage, double) {},
      [&](const Artifact&) { return Contender{kernel, [] { return 0.0; }}; });
  CHECK(kernel->latest_calls == (device.description.kind == "cpu" || is_a_users ? 1 : 100));
}

TEST_CASE("the problems that were used longest ago go once all take a gibibyte") {
  struct Large {
    size_t size = size_t{400} << 20;
    size_t bytes() const { return size; }
  };
  KeptProblems<Large> kept;
  const auto add = [&](const char* key) { kept.add(key, [] { return Large(); }); };
  for (const char* key : {"a", "b", "c"}) add(key);
  REQUIRE(kept.find("a") != nullptr);
  add("d");
  CHECK(kept.find("b") == nullptr);
  for (const char* key : {"a", "c", "d"}) CHECK(kept.find(key) != nullptr);
}

}  // namespace
}  // namespace tunerd

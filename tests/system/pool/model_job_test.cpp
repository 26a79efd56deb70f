#include <csignal>
#include <set>

#include "cli/calls/client.h"
#include "tests/system/pool/fixtures.h"

namespace tunerd::testing {
namespace {

const std::string heavy = "m=512,n=512,k=512";
const std::string light = "m=32,n=64,k=64";

pb::JobSpec model_of(const std::vector<std::pair<std::string, int>>& layers, int64_t trials) {
  pb::JobSpec spec;
  spec.mutable_query()->set_target("cpu");
  spec.mutable_query()->set_provider("own");
  spec.set_trials(trials);
  spec.set_tuner("random");
  spec.set_detached(true);
  for (const auto& [shape, count] : layers) {
    pb::Part& part = *spec.add_parts();
    part.mutable_workload()->set_task("dense");
    part.mutable_workload()->set_shape(shape);
    part.set_count(count);
  }
  return spec;
}

bool is_of(const pb::Task& task, const std::string& shape) {
  return task.measure().workload().shape().starts_with(shape);
}

std::vector<pb::Result> heavy_is_slow(const pb::Task& task) {
  pb::Result result = made_up_result(task);
  for (pb::Timing& timing : *result.mutable_timings())
    timing.set_time_ms(timing.time_ms() * (is_of(task, heavy) ? 100 : 1));
  return {result};
}

struct ModelPool : Pool {
  FakeFleet fleet_with(Script runner) const {
    return {address, {FakeWorker::builder("builder"), FakeWorker::runner("runner").with(std::move(runner))}};
  }

  pb::Job await(int64_t job) const {
    pb::JobRef reference;
    reference.set_id(job);
    return client.watch(reference, [](const pb::Job&) {});
  }
  pb::Job run(const pb::JobSpec& spec) const { return await(client.submit(spec).id()); }

  Client client{{.address = address}, {[](double, const std::string&) {}, [](const std::string&) {}}};
};

TEST_CASE("a model's trials go to the tasks that take its time, and each task gets a record") {
  const ModelPool pool;
  const FakeFleet fleet = pool.fleet_with(heavy_is_slow);
  const pb::Job job = pool.run(model_of({{light, 1}, {heavy, 1}, {"K=64, N=64, M=32", 2}}, 100));
  CHECK(job.state() == "done");
  CHECK(job.trials() == 100);
  REQUIRE(job.parts_size() == 2);
  CHECK(job.parts(0).part().count() == 3);
  CHECK(job.parts(0).trials() + job.parts(1).trials() == 100);
  CHECK(job.parts(1).trials() > 80);
  for (const pb::PartStanding& standing : job.parts()) {
    CHECK(standing.best().confirmed());
    CHECK(standing.best().workload().shape() == standing.part().workload().shape());
    CHECK(standing.best().timing().time_ms() <= standing.best().default_time_ms());
  }
  std::set<int64_t> numbers;
  for (const Json& trial : pool.ask({"trials", "--job", concat(job.id())}).lines())
    numbers.insert(trial["index"].get<int64_t>());
  CHECK(numbers.size() == 100);
  CHECK(*numbers.rbegin() == 100);
}

TEST_CASE("with fewer trials than tasks, the next job takes up the tasks that got none") {
  const ModelPool pool;
  const FakeFleet fleet = pool.fleet_with(heavy_is_slow);
  const pb::JobSpec spec = model_of({{light, 1}, {heavy, 1}}, 1);
  const pb::Job first = pool.run(spec);
  CHECK(first.state() == "done");
  CHECK_FALSE(first.parts(0).has_best());
  CHECK(first.parts(1).has_best());
  CHECK_THAT(pool.tune({"watch", "1"}).out,
             ContainsSubstring("no trial was left for it") && !ContainsSubstring("sum over"));
  const pb::Job second = pool.run(spec);
  CHECK(second.parts(0).has_best());
  CHECK(second.parts(1).has_best());
}

TEST_CASE("a task that cannot run leaves the model's other tasks their records") {
  const ModelPool pool;
  const Script broken = failing({Stage::prepare, Status::over_limit, Blame::task, "out of memory"});
  const FakeFleet fleet = pool.fleet_with(
      [&](const pb::Task& task) { return is_of(task, heavy) ? broken(task) : heavy_is_slow(task); });
  const pb::Job job = pool.run(model_of({{light, 1}, {heavy, 1}}, 30));
  CHECK(job.state() == "failed");
  CHECK(job.trials() == 30);
  CHECK_THAT(job.reason(), ContainsSubstring("1 of 2 tasks failed") && ContainsSubstring(heavy));
  CHECK(job.parts(0).best().confirmed());
  CHECK(job.parts(1).trials() == 3);
  CHECK(job.parts(1).cause().message() == "out of memory");
  CHECK(job.cause().message() == "out of memory");
}

TEST_CASE("a model's job that is stopped can be resumed, though one of its tasks has failed") {
  const ModelPool pool;
  const Script broken = failing({Stage::prepare, Status::over_limit, Blame::task, "out of memory"});
  const Script sound = taking(0.02);
  const FakeFleet fleet =
      pool.fleet_with([&](const pb::Task& task) { return is_of(task, light) ? broken(task) : sound(task); });
  const pb::JobSpec spec = model_of({{light, 1}, {heavy, 1}}, 5000);
  const int64_t id = pool.client.submit(spec).id();
  pool.ledger.await_trials(10);
  pool.client.cancel(id, true);
  const pb::Job stopped = pool.await(id);
  CHECK(stopped.state() == "interrupted");
  CHECK(stopped.parts(0).cause().message() == "out of memory");
  CHECK(stopped.parts(1).best().confirmed());

  REQUIRE(pool.client.submit(spec).id() == id);
  pool.client.cancel(id, false);
  CHECK(pool.await(id).state() == "cancelled");
}

TEST_CASE("a model's job outlives its daemon, and repeats nothing") {
  ModelPool pool;
  int64_t id = 0;
  {
    const FakeFleet fleet = pool.fleet_with(answering_only(20));
    id = pool.client.submit(model_of({{light, 1}, {heavy, 1}}, 60)).id();
    pool.ledger.await_trials(20);
    pool.daemon->signal(SIGKILL);
    pool.daemon->wait();
  }
  const std::vector<std::string> before = pool.ledger.snapshot();
  pool.daemon = pool.start_daemon();
  const FakeFleet fleet = pool.fleet_with(taking(0));
  const pb::Job job = pool.await(id);
  CHECK(job.state() == "done");
  CHECK(job.parts(0).trials() + job.parts(1).trials() == 60);
  CHECK(pool.ledger.still_holds(before));
  CHECK(pool.ledger.number("SELECT count(*) FROM (SELECT DISTINCT task, config FROM trials)") == 60);
}

TEST_CASE("a model's finals say which task they have reached, and are held again by the next daemon") {
  ModelPool pool;
  const Script sits_on_the_second_finals = [](const pb::Task& task) {
    const bool sits = task.measure().mode() == pb::MeasureTask::RACE && is_of(task, heavy);
    return sits ? std::vector<pb::Result>() : taking(0)(task);
  };
  pb::JobSpec spec = model_of({{light, 1}, {heavy, 1}}, 10);
  spec.set_model("net.onnx");
  {
    const FakeFleet fleet = pool.fleet_with(sits_on_the_second_finals);
    pool.client.submit(spec);
    pool.await_activity("timing the finalists again, task 2 of 2");
    pool.daemon.reset();
  }
  pool.daemon = pool.start_daemon();
  CHECK_THAT(pool.daemon->log(), ContainsSubstring(R"(workload="net.onnx, tasks: 2" trials_so_far=10)"));
  const FakeFleet fleet = pool.fleet_with(taking(0));
  const pb::Job job = pool.await(1);
  CHECK(job.trials() == 10);
  for (const pb::PartStanding& standing : job.parts()) CHECK(standing.best().confirmed());
}

TEST_CASE("a task whose finalists all fail has a cause, and leaves the others their records") {
  const ModelPool pool;
  const FakeFleet fleet = pool.fleet_with([](const pb::Task& task) {
    const bool hangs = task.measure().mode() == pb::MeasureTask::RACE && is_of(task, heavy);
    return hangs ? failing({Stage::run, Status::timeout, Blame::config, "it hangs"})(task) : taking(0)(task);
  });
  const pb::Job job = pool.run(model_of({{light, 1}, {heavy, 1}}, 10));
  CHECK(job.state() == "failed");
  CHECK(job.cause().message() == "it hangs");
  CHECK(job.parts(1).cause().message() == "it hangs");
  CHECK_FALSE(job.parts(0).has_cause());
  CHECK(job.parts(0).best().confirmed());
}

TEST_CASE("a time budget ends a model's job, and still gives every task its default") {
  const ModelPool pool;
  const FakeFleet fleet = pool.fleet_with(taking(0.02));
  pb::JobSpec spec = model_of({{light, 1}, {heavy, 1}, {"m=7,n=9,k=11", 1}}, 5000);
  spec.set_time_budget_seconds(0.001);
  const pb::Job job = pool.run(spec);
  CHECK(job.state() == "done");
  CHECK_THAT(job.reason(), ContainsSubstring("time budget"));
  for (const pb::PartStanding& standing : job.parts()) CHECK(standing.best().confirmed());
}

}  // namespace
}  // namespace tunerd::testing

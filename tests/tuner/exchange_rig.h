#pragma once

#include <string>
#include <vector>

#include "base/text.h"
#include "db/jobs.h"
#include "db/libraries.h"
#include "db/marks.h"
#include "db/records.h"
#include "db/trials.h"
#include "tuner/exchange/dump.h"
#include "tuner/exchange/import.h"

namespace tunerd::testing {

// A database that is dumped and imported into, with no daemon.
struct Store {
  // As "2 imported, 1 duplicates", and then "; LINE: REASON" for each that was skipped.
  std::string import(const std::vector<std::string>& lines, const std::string& file = "a.log") {
    pb::ImportBatch batch;
    batch.set_file(file);
    for (const std::string& text : lines) {
      pb::ImportBatch::Line& line = *batch.add_lines();
      line.set_number(batch.lines_size());
      line.set_text(text);
    }
    const pb::ImportReply reply = import_batch(database, batch, [&] { has_admitted_kernels = true; });
    std::string outcome = concat(reply.imported(), " imported, ", reply.duplicates(), " duplicates");
    for (const auto& skipped : reply.skipped())
      outcome += concat("; ", skipped.line(), ": ", skipped.reason());
    return outcome;
  }

  std::string dump_text(const std::string& format) {
    pb::DumpRequest request;
    request.set_format(format);
    std::string text;
    dump_database(database, request, [&](const pb::DumpReply& reply) {
      text += reply.text();
      left_out += reply.left_out();
    });
    return text;
  }

  std::vector<std::string> dump(const std::string& format = "") {
    std::vector<std::string> lines = split(dump_text(format), "\n");
    lines.pop_back();
    return lines;
  }

  TemporaryFolder folder;
  db::Database database{folder / "records.db"};
  bool has_admitted_kernels = false;
  int64_t left_out = 0;
};

inline std::string config_of(int tile) {
  return concat(R"({"tile":)", tile, '}');
}

// With one task, and one job that is running.
struct Tuned : Store {
  Tuned() {
    key.workload.set_task("dense");
    key.workload.set_shape("m=4,n=16,k=8,batch=1");
    key.workload.set_dtype("f32");
    key.workload.set_threads(1);
    device.set_kind("cuda");
    device.set_architecture("sm_75");
    device.set_model("T4");
    pb::JobSpec spec;
    *spec.mutable_query()->mutable_workload() = key.workload;
    database.write([&](db::Connection& writer) {
      task = db::find_or_add_task(writer, key, device, 1024);
      job = db::add_job(writer, spec, "command");
      db::set_job_task(writer, job, task);
    });
  }

  void add_trial(int index, int tile, const std::string& failure_log = {}) {
    pb::Trial trial;
    trial.set_job(job);
    trial.set_index(index);
    trial.set_config(config_of(tile));
    if (failure_log.empty()) {
      trial.mutable_timing()->set_time_ms(1.0 / 3 / tile);
      trial.mutable_timing()->add_samples_ms(1e-5);
      trial.mutable_timing()->set_numerical_error(-1);
    } else {
      trial.mutable_failure()->set_kind("crash");
      trial.mutable_failure()->set_blame("config");
      trial.mutable_failure()->set_log(failure_log);
    }
    database.write([&](db::Connection& writer) { db::add_trial(writer, {task, 1}, trial); });
  }

  void add_record(int tile, double time_ms, bool confirmed = true) {
    pb::Record record;
    record.set_job(job);
    record.set_config(config_of(tile));
    record.set_confirmed(confirmed);
    record.mutable_timing()->set_time_ms(time_ms);
    pb::Artifact artifact;
    artifact.set_binary(concat('\0', "\xFF code ", tile));
    pb::Timing of_default;
    of_default.set_time_ms(7);
    for (const double sample : {6.5, 7.0, 7.25}) of_default.add_samples_ms(sample);
    database.write(
        [&](db::Connection& writer) { db::add_record(writer, task, record, artifact, of_default); });
  }

  void run(const std::string& sql) {
    database.write([&](db::Connection& writer) { writer.run_script(sql); });
  }
  void pin(int tile) {
    run("INSERT OR REPLACE INTO pins SELECT task, id FROM records WHERE config = '" + config_of(tile) + "'");
  }
  void ban(int tile) {
    database.write([&](db::Connection& writer) { db::ban(writer, key, device, config_of(tile)); });
  }
  void add_every_kind() {
    add_trial(1, 1);
    add_trial(2, 2, std::string("line\n\"two\" \xC3\xA9\0end", 17));
    add_record(1, 2);
    add_record(3, 1);
    add_record(4, 1.5);
    pin(1);
    ban(9);
    database.write([&](db::Connection& writer) {
      db::disqualify(writer, {task, 1}, config_of(8), {});
      db::set_job_libraries(writer, job, task, {pb::Library()});
      db::set_part_task(writer, job, 0, task);
      pb::Failure cause;
      cause.set_message("every finalist timed out");
      writer.execute("INSERT INTO job_parts (job, part, cause) VALUES (?, 1, ?)", job,
                     db::Bytes{cause.SerializeAsString()});
      pb::JobSpec waiting;
      *waiting.mutable_query()->mutable_workload() = key.workload;
      db::add_job(writer, waiting, "never matched");
    });
  }
  pb::Record served() {
    return database.read(
        [&](db::Connection& reader) { return db::best_record(reader, task).value().record; });
  }

  db::WorkloadKey key{.cache = "warm"};
  pb::Device device;
  int64_t task = 0;
  int64_t job = 0;
};

}  // namespace tunerd::testing

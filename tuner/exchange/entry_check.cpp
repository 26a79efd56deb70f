#include "tuner/exchange/entry_check.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "base/failure.h"
#include "base/text.h"
#include "formats/logs/json_line.h"
#include "proto/sha256.h"
#include "tuner/request.h"

namespace tunerd {
namespace {

void expect(bool holds, const char* fault) {
  if (!holds) throw InputError(fault);
}

void check_config(const std::string& config) {
  const logs::JsonLine json(config);
  const logs::JsonValue& knobs = json.root();
  const auto is_plain = [](const auto& knob) {
    return knob.value.IsString() || knob.value.IsNumber() || knob.value.IsBool();
  };
  expect(knobs.IsObject() && std::all_of(knobs.MemberBegin(), knobs.MemberEnd(), is_plain),
         "its config is not an object of numbers and names");
}

void check_samples(const db::Entry& entry, const char* name) {
  if (!entry.has(name)) return;
  const logs::JsonLine json(entry.text(name));
  const logs::JsonValue& times = json.root();
  const auto is_time = [](const logs::JsonValue& time) {
    return time.IsNumber() && time.GetDouble() >= 0 && std::isfinite(time.GetDouble());
  };
  if (!times.IsArray() || !std::all_of(times.Begin(), times.End(), is_time))
    throw InputError(concat("its ", name, " is not a list of times"));
}

void check_job(const db::Entry& job) {
  pb::JobSpec spec;
  expect(spec.ParseFromString(job.text("spec")), "its spec is damaged");
  for (const pb::Part& part : parts_or_workload(spec.parts(), spec.query()))
    Request(query_for(part, spec.query()));
  const auto states = {job_state::running, job_state::done, job_state::failed, job_state::interrupted,
                       job_state::cancelled};
  expect(std::ranges::find(states, job.text("state")) != states.end(), "its state is none that a job has");
}

void check_trial(const db::Entry& trial) {
  expect(trial.number("number") >= 1, "its index is not a number from 1");
  bool is_known = false;
  for (int status = 0; status <= static_cast<int>(Status::infrastructure); ++status)
    is_known = is_known || trial.text("status") == name_of(static_cast<Status>(status));
  expect(is_known, "its status is none that a trial has");
  expect(
      !trial.has("time_ms") || (trial.text("status") == name_of(Status::ok) && trial.number("time_ms") > 0),
      "its time_ms is not the positive time of a valid trial");
}

void check_record(const db::Entry& record) {
  expect(record.number("time_ms") > 0, "its time_ms is not a positive time");
  expect(record.text("device_kind") != "emulated",
         "it is a record of an emulated device, which yields no time");
  pb::Artifact artifact;
  expect(sha256_of(record.text("artifact")) == record.text("artifact_sha256") &&
             artifact.ParseFromString(record.text("artifact")),
         "its kernel is damaged: the artifact does not have its SHA-256");
}

}  // namespace

void check_entry(const db::Entry& entry) {
  if (entry.has("config")) check_config(entry.text("config"));
  check_samples(entry, "samples_ms");
  check_samples(entry, "default_samples_ms");
  expect(pb::Failure().ParseFromString(entry.text("cause")), "its cause is damaged");
  if (entry.has("device_kind")) {
    const std::string target = entry.text("device_kind") + ':' + entry.text("architecture");
    expect(Target::parse(target).text() == target, "its target is not in its one spelling");
  }
  if (entry.kind == "job") check_job(entry);
  if (entry.kind == "part") expect(entry.number("part") >= 0, "its part is not a number from 0");
  if (entry.kind == "trial") check_trial(entry);
  if (entry.kind == "record") check_record(entry);
}

}  // namespace tunerd

#include "formats/logs/autotvm.h"

#include <array>
#include <cmath>

#include "base/error.h"
#include "base/text.h"
#include "formats/logs/autotvm_upgrade.h"

namespace tunerd::logs {
namespace {

struct ErrorKind {
  Status status;
  const char* name;
};

// By error_no. A template's instantiation fails where the kernel would be past the device's limits.
constexpr std::array<ErrorKind, 9> error_kinds{{{Status::ok, ""},
                                                {Status::over_limit, "instantiation error"},
                                                {Status::compile_error, "host compile error"},
                                                {Status::compile_error, "device compile error"},
                                                {Status::crash, "device runtime error"},
                                                {Status::wrong_answer, "wrong answer"},
                                                {Status::timeout, "build timeout"},
                                                {Status::timeout, "run timeout"},
                                                {Status::infrastructure, "unknown error"}}};

const ErrorKind& kind_of(int error_no) {
  return error_kinds[std::min<size_t>(error_no, error_kinds.size() - 1)];
}

void expect(bool holds, const char* what) {
  if (!holds) throw InputError(std::string("a malformed AutoTVM record: expected ") + what);
}

// Where each version keeps what.
struct Fields {
  explicit Fields(const JsonValue& line)
      : is_old(member(line, "input").IsNull()),
        version(member(line, is_old ? "v" : "version")),
        input(member(line, is_old ? "i" : "input")),
        result(member(line, is_old ? "r" : "result")),
        config(is_old ? element(input, 5) : member(line, "config")),
        index(member(config, is_old ? "i" : "index")),
        entity(member(config, is_old ? "e" : "entity")) {}

  bool is_old;
  const JsonValue& version;
  const JsonValue& input;
  const JsonValue& result;
  const JsonValue& config;
  const JsonValue& index;
  const JsonValue& entity;
};

void check(const Fields& fields) {
  const JsonValue& version = fields.version;
  if (!version.IsNull() && !(version.IsNumber() && version.GetDouble() == (fields.is_old ? 0.1 : 0.2))) {
    throw InputError(concat("its version is ", version.IsNumber() ? compact(version) : "not a number",
                            ", and its keys are those of AutoTVM's ", fields.is_old ? "0.1" : "0.2"));
  }
  expect(fields.input.IsArray() && fields.input.Size() == (fields.is_old ? 6 : 4),
         fields.is_old ? "an input of target, task, args, kwargs, workload and config"
                       : "an input of target, task, args and kwargs");
  expect(!trim(text_of(element(fields.input, 0))).empty(), "the target's name");
  expect(!text_of(element(fields.input, 1)).empty(), "the task's name");
  expect(element(fields.input, 2).IsArray(), "a list of args");
  expect(fields.index.IsNumber() && fields.entity.IsArray(), "a config with an index and a list of knobs");
  for (const JsonValue& knob : fields.entity.GetArray()) {
    expect(element(knob, 0).IsString() && element(knob, 1).IsString() && knob.Size() == 3,
           "each knob as its name, kind and value");
  }
  expect(element(fields.result, 0).IsArray() && fields.result.Size() == 4,
         "a result of costs, error_no, total time and timestamp");
  expect(element(fields.result, 1).IsInt() && element(fields.result, 1).GetInt() >= 0,
         "a whole number from 0 as error_no");
}

double mean_milliseconds(const JsonValue& costs) {
  if (costs.Empty()) throw InputError("it is no failure, and has no cost");
  double sum = 0;
  for (const JsonValue& cost : costs.GetArray()) {
    expect(cost.IsNumber(), "numbers as costs");
    sum += cost.GetDouble();
    if (cost.GetDouble() < 0 || !std::isfinite(1e3 * sum))
      throw InputError("it is no failure, and has the cost " + compact(cost));
  }
  return 1e3 * (sum / costs.Size());
}

}  // namespace

Status TvmTrial::status() const {
  return kind_of(error_no).status;
}

std::string TvmTrial::failure() const {
  return error_no == 0 ? "" : "error_no " + std::to_string(error_no) + ": " + kind_of(error_no).name;
}

TvmTrial read_trial(const JsonValue& line) {
  const Fields fields(line);
  check(fields);
  TvmTrial trial{.is_old = fields.is_old, .error_no = element(fields.result, 1).GetInt()};
  if (trial.error_no == 0) trial.time_ms = mean_milliseconds(element(fields.result, 0));
  if (const JsonValue& time = element(fields.result, 3); time.IsNumber() && std::isfinite(time.GetDouble()))
    trial.unix_time = time.GetDouble();
  if (fields.index.IsInt64()) trial.config_index = fields.index.GetInt64();
  trial.measurement = compact(fields.index) + compact(fields.entity) + compact(fields.result);
  if (!fields.is_old) {
    trial.workload = {std::string(trim(text_of(element(fields.input, 0)))),
                      std::string(text_of(element(fields.input, 1))), compact(element(fields.input, 2))};
    return trial;
  }
  const std::optional<TvmWorkload> successor = successor_of(fields.input);
  trial.has_successor = successor.has_value();
  trial.workload = successor ? *successor : old_workload(fields.input);
  return trial;
}

std::string knobs_of(const JsonValue& line) {
  const Fields fields(line);
  check(fields);
  std::string knobs = "{";
  for (const JsonValue& knob : fields.entity.GetArray()) {
    const std::string value = compact(element(knob, 2));
    // Other readers of JSON refuse these.
    const bool is_portable = value.find("NaN") == std::string::npos && value.find("Inf") == std::string::npos;
    knobs += (knobs.size() > 1 ? "," : "") + compact(element(knob, 0)) + ':' +
             (is_portable || element(knob, 2).IsString() ? value : json_string(value));
  }
  return knobs + '}';
}

std::string in_version_2(std::string_view line) {
  const JsonLine json(line);
  const TvmTrial trial = read_trial(json.root());
  if (!trial.is_old) return std::string(line);
  if (!trial.has_successor) return {};
  const Fields fields(json.root());
  const TvmWorkload& workload = trial.workload;
  return concat(R"({"input":[)", json_string(workload.target), ',', json_string(workload.task), ',',
                workload.args, R"(,{}],"config":{"index":)", compact(fields.index), R"(,"code_hash":)",
                compact(member(fields.config, "c")), R"(,"entity":)", compact(fields.entity),
                R"(},"result":)", compact(fields.result), R"(,"version":0.2,"tvm_version":"unknown"})");
}

std::string_view log_line_in(const JsonValue& dump_line) {
  return text_of(member(dump_line, "kind")) == "log" ? text_of(member(dump_line, "line")) : "";
}

}  // namespace tunerd::logs

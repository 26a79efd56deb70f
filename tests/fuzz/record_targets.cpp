#include <sstream>

#include "base/error.h"
#include "base/files.h"
#include "client/include/tunerd/snapshot.h"
#include "client/writer.h"
#include "formats/lock/file.h"
#include "formats/logs/autotvm.h"
#include "formats/logs/autotvm_tasks.h"
#include "formats/logs/kernel_result.h"
#include "formats/logs/recognise.h"
#include "formats/logs/results_file.h"
#include "formats/logs/summary.h"
#include "proto/convert.h"
#include "proto/sha256.h"
#include "tests/formats/made_up_log.h"
#include "tests/formats/made_up_results.h"
#include "tests/formats/npy_bytes.h"
#include "tests/fuzz/target.h"
#include "tests/tuner/exchange_rig.h"
#include "tuner/exchange/entry_check.h"
#include "tuner/exchange/entry_text.h"
#include "tuner/replay/recorded_space.h"

namespace tunerd::fuzz {
namespace {

using testing::refusal_of;

// What is written from a line that was accepted must be readable, so a refusal here is a finding.
void expect_json(const std::string& text) {
  const std::string refusal = refusal_of([&] { const logs::JsonLine json(text); });
  ensure(refusal == "accepted" || refusal.find("nested") != std::string::npos, refusal);
}

void read_log(const std::string& input) {
  for (const logs::Summary::Entry& entry : logs::summarise(saved(input)).entries) {
    expect_json(entry.args);
    refusal_of([&] { logs::map_task(entry.task, entry.args); });
  }
  const std::string line = input.substr(0, input.find('\n'));
  expect_json(logs::knobs_of(logs::JsonLine(line).root()));
  if (const std::string upgraded = logs::in_version_2(line); !upgraded.empty()) expect_json(upgraded);
}

Inputs log_lines() {
  using testing::MadeUpLine;
  const std::string x = R"([["TENSOR", [1, 4, 9, 9], "int8"], )";
  Inputs seeds{testing::line_of_a_long_run(0).text() + "\r\n# note\n" + testing::ansor_line,
               testing::old_line("cuda", "direct", testing::direct_cuda_knobs),
               testing::old_line("llvm", "direct",
                                 testing::knobs_named({"tile_ic", "tile_oc", "tile_ow", "tile_oh"}))};
  for (const MadeUpLine& line : std::vector<MadeUpLine>{
           {},
           {.task = "batch_matmul.cuda",
            .args = R"([["TENSOR", [2, 3, 4], "float16"], ["TENSOR", [2, 5, 4], "float16"]])"},
           {.task = "tutorial/conv2d_no_batching", .args = R"([1, 7, 7, 8, 8, 3, 3, [1, 1], [1, 1]])"},
           {.task = "conv2d_NCHWc.x86",
            .args = x + R"(["TENSOR", [2, 1, 3, 3, 4, 8], "int8"], 1, "SAME", 2, "NCHW4c"])"},
           {.task = "depthwise_conv2d_nhwc",
            .args = x + R"(["TENSOR", [3, 3, 9, 1], "uint8"], 1, 1, 1, "int32"])"}})
    seeds.push_back(line.text());
  return seeds;
}

void read_results(const std::string& input) {
  logs::LineReader reader(saved(input));
  if (logs::format_of_file(reader.head()) != logs::FileFormat::kernel_results) throw InputError("no results");
  logs::ResultsFile results(reader);
  for (logs::TextLine line; results.next(line);) {
    refusal_of([&] { expect_json(logs::read_kernel_result(logs::JsonLine(line.text).root()).problem); });
  }
}

void read_dump_line(const std::string& input) {
  const logs::JsonLine json(input);
  if (logs::format_of(json.root()) != logs::LineFormat::dump) return;
  check_dump_version(json.root());
  const db::Entry entry = entry_from_json(json.root());
  check_entry(entry);
  json_line_of(entry);
  csv_line_of(entry);
}

Inputs dump_lines() {
  pb::JobSpec spec;
  *spec.mutable_query()->mutable_workload() = to_proto(Workload{"dense", "m=1,n=2,k=3"});
  const std::string artifact = to_proto(Artifact{.source = "text"}).SerializeAsString();
  return {json_line_of({"job", {{"spec", spec.SerializeAsString()}, {"state", "done"}}}),
          json_line_of({"trial",
                        {{"number", 1},
                         {"status", "ok"},
                         {"time_ms", 0.5},
                         {"config", R"({"a":1})"},
                         {"samples_ms", "[0.5]"},
                         {"message", "=1,\"2\""}}}),
          json_line_of({"record",
                        {{"time_ms", 0.5},
                         {"device_kind", "cuda"},
                         {"architecture", "sm_75"},
                         {"proved", 1},
                         {"artifact", artifact},
                         {"artifact_sha256", sha256_of(artifact)}}})};
}

// Whatever an import has taken can be read, dumped, and imported again.
void merge_dump(const std::string& input) {
  // Making a database takes far longer than the rest.
  static testing::Tuned store;
  store.run(
      "DELETE FROM pins; DELETE FROM records; DELETE FROM bans; DELETE FROM disqualified; DELETE FROM trials;"
      "DELETE FROM job_libraries; DELETE FROM job_parts; DELETE FROM jobs; DELETE FROM tasks;"
      "DELETE FROM log_lines; DELETE FROM log_workloads");
  store.import(split(input, "\n"));
  const std::string refusal = refusal_of([&] {
    store.database.read([](db::Connection& reader) {
      for (const int64_t job : db::all_jobs(reader)) db::load_job(reader, job);
      for (const int64_t task : db::served_tasks(reader)) db::all_records(reader, task);
    });
    const std::string again = store.import(store.dump());
    ensure(again.starts_with("0 imported") && again.ends_with("duplicates"), again);
  });
  ensure(refusal == "accepted", refusal);
}

Inputs whole_dumps() {
  testing::Tuned source;
  source.add_every_kind();
  return {source.dump_text("")};
}

void read_lock(const std::string& input) {
  lock::Text text(input, "input");
  for (lock::Section& section : text.sections) lock::set_users(section, {"a # b"});
  const lock::File file(saved(input));
  for (size_t i = 0; i < file.entries().size(); ++i) file.load(i);
}

Inputs locks() {
  const auto put = [](lock::File& file, const Workload& workload) {
    const auto op = make_operator(workload);
    lock::Entry entry{.locked_for = {"m #1.onnx"}};
    *entry.kernel.mutable_part()->mutable_workload() = to_proto(op->workload());
    pb::Record& record = *entry.kernel.mutable_record();
    record.set_pattern_hash(op->fingerprint());
    record.set_cache("warm");
    *record.mutable_device() = to_proto(DeviceInfo{"cuda", "Tesla T4", "sm_75"});
    record.set_config(R"({"tile":8})");
    *entry.kernel.mutable_artifact() = to_proto(Artifact{.run_launches = {{"run", {2, 3, 4}}}});
    file.put(entry);
  };
  lock::File::update("seed", [&](lock::File& file) {
    put(file, {"dense", "m=1,n=2,k=3"});
    put(file, {"bsr"});
  });
  return {read_file("seed")};
}

const client::Query query{.task = "dense", .shape = "m=1,n=2,k=3,batch=1", .dtype = "f32", .cache = "warm"};

// The input is a Group and then a Kernel. They get right checksums, which a fuzzer would never find.
std::string snapshot_around(std::string_view blocks) {
  std::string file(snapshot::magic);
  const auto add_word = [&](uint64_t word) { file += testing::bytes_of<uint64_t>({word}); };
  const auto add_block = [&](std::string_view bytes) {
    file += bytes;
    return snapshot::Block{file.size() - bytes.size(), bytes.size(), snapshot::checksum(bytes)};
  };
  const auto add = [&](const auto& value) {
    std::string bytes;
    snapshot::encode(value, bytes);
    return add_block(bytes);
  };
  add_word(snapshot::format_version);
  snapshot::Group group;
  snapshot::decode(blocks, group);
  const snapshot::Block kernel = add_block(blocks);
  snapshot::Contents contents{.home_is_a_pool = group.entries.size() % 2 == 0};
  for (snapshot::Entry& entry : group.entries) {
    if (entry.kernel.offset == 0) entry.kernel = kernel;
    if (entry.served_for % 4 == 3) contents.home_devices.push_back(entry.device);
  }
  contents.index.assign(1 + blocks.size() % 2,
                        {snapshot::index_hash(snapshot::key_of(query), ""), add(group)});
  const snapshot::Block last = add(contents);
  for (const uint64_t word : {last.offset, last.size, last.checksum}) add_word(word);
  return file;
}

void read_snapshot(const std::string& input) try {
  const client::Snapshot file(saved(input.starts_with("tunerd") ? input : snapshot_around(input)));
  const std::string damage = file.verify();
  const client::Answer answer = file.fetch(query);
  if (!answer) throw InputError(answer.message + damage);
} catch (const snapshot::Damaged& error) {
  throw InputError(error.what());
}

Inputs snapshots() {
  const client::Record record{.task = query.task,
                              .shape = query.shape,
                              .dtype = "f32",
                              .cache = "warm",
                              .target = "cuda",
                              .architecture = "sm_75",
                              .device = "Tesla T4",
                              .time_ms = 1};
  const client::Kernel kernel{.source = "text", .run_launches = {{"run"}}, .bindings = {{1, "symbol"}}};
  std::ostringstream whole;
  snapshot::Writer writer(whole);
  writer.add(record, kernel, 255, false);
  writer.finish({}, false);
  snapshot::Entry entry{255, {record.target, record.architecture, record.device}};
  snapshot::encode(record, entry.record);
  std::string blocks;
  snapshot::encode(snapshot::Group{snapshot::key_of(query), "", false, {entry}}, blocks);
  snapshot::encode(kernel, blocks);
  return {whole.str(), blocks};
}

void read_space(const std::string& input) {
  const RecordedSpace space(saved(input));
  const SearchSpace::Walk walk = space.shuffled(1);
  while (const auto point = walk()) space.time_ms(*point);
}

}  // namespace

Targets record_targets() {
  return {{"autotvm", read_log, log_lines},
          {"results", read_results, [] { return Inputs{testing::open_cache, testing::t4_file}; }},
          {"dump", read_dump_line, dump_lines},
          {"merge", merge_dump, whole_dumps},
          {"lock", read_lock, locks},
          {"snapshot", read_snapshot, snapshots},
          {"space", read_space}};
}

}  // namespace tunerd::fuzz

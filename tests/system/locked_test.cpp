// `tune lock` and `tune export --locked`.

#include <map>

#include "base/text.h"
#include "tests/formats/made_up_log.h"
#include "tests/support/onnx_models.h"
#include "tests/system/builds.h"

namespace tunerd::testing {
namespace {

namespace fs = std::filesystem;
using Catch::Matchers::ContainsSubstring;
using Contents = std::map<std::string, std::string>;

const Words small = own_dense("m=5,n=37,k=70");

Contents files_in(const fs::path& folder) {
  Contents files;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder))
    files[entry.path().filename()] = read_file(entry);
  return files;
}

std::string lock_of(const Site& site) {
  return site.path("tunerd.lock");
}

Json lock_in(const Site& site, const Words& arguments) {
  return site.ask(Words{"lock", "--file", lock_of(site)} + arguments).json()["entries"];
}

Outcome try_export(const Site& site, const Words& arguments) {
  fs::remove_all(site.path("out"));
  return site.tune(Words{"export", "--name", "layer", "--out", site.path("out")} + arguments);
}

Contents exported(const Site& site, const Words& arguments) {
  const Outcome outcome = try_export(site, arguments);
  INFO(outcome.err);
  REQUIRE(outcome.code == 0);
  return files_in(site.path("out"));
}

// From a copy of the lock in another folder, by programs that have no daemon or runner beside them.
Contents exported_elsewhere(const Site& site, const Words& arguments = {}) {
  const TemporaryFolder elsewhere;
  fs::copy(lock_of(site), elsewhere / "copy");
  fs::copy(lock_of(site) + "-files", elsewhere / "copy-files");
  for (const char* program : {"tune", "tune-builder"}) fs::copy(program_path(program), elsewhere / program);
  const ProcessOutput output = run_process(
      {elsewhere / "tune",
       Words{"export", "--locked", elsewhere / "copy", "--name", "layer", "--out", elsewhere / "out"} +
           arguments,
       site.environment});
  INFO(output.err);
  REQUIRE(output.status.describe() == "exit code 0");
  return files_in(elsewhere / "out");
}

TEST_CASE("a lock exports the online export's bytes anywhere, while tuning goes on") {
  const Site site;
  tuned(site, small, "2");
  const Contents online = exported(site, small);
  CHECK(lock_in(site, small)[0]["change"] == "added");
  const std::string text = read_file(lock_of(site));
  CHECK(lock_in(site, small)[0]["change"] == "unchanged");
  CHECK(read_file(lock_of(site)) == text);

  site.ask(Words{"ban"} + small);
  const Json later = tuned(site, small);
  CHECK((exported_elsewhere(site) == online));
  CHECK((exported_elsewhere(site, small) == online));

  const Json renewed = lock_in(site, {"--all"})[0];
  CHECK(renewed["change"] == "updated");
  CHECK(renewed["record"] == later);
  CHECK((exported_elsewhere(site) == exported(site, small)));
  CHECK((exported_elsewhere(site) != online));
  CHECK(files_in(lock_of(site) + "-files").size() == 4);
}

TEST_CASE("a user's kernel is locked with its source, and an edit is a miss until it is locked again") {
  Site site;
  const auto write_source = [&](const std::string& value) {
    write_file(site.path("value.h"), "#define VALUE " + value + '\n');
  };
  write_source("taps[1]");
  write_file(site.path("fill.cu"),
             "#include \"value.h\"\n__constant__ float taps[2];\n"
             "template <int N, class T> __global__ void fill(T* y) { y[threadIdx.x] = VALUE; }\n");
  write_file(site.path("fill.json"), R"({
    "ConfigurationSpace": {"TuningParameters": [{"Name": "TILE", "Type": "int", "Values": "[32]"}]},
    "KernelSpecification": {
      "Language": "CUDA", "KernelName": "fill<TILE,  float>", "KernelFile": "fill.cu", "GlobalSizeType": "CUDA",
      "GlobalSize": {"X": "1"}, "LocalSize": {"X": "TILE"}, "CompilerOptions": ["-O3", "-std=c++14"],
      "Arguments": [
        {"Name": "y", "Type": "float", "MemoryType": "Vector", "AccessType": "WriteOnly", "Size": 32,
         "FillType": "Constant", "FillValue": 0},
        {"Name": "taps", "Type": "float", "MemoryType": "Vector", "AccessType": "ReadOnly", "MemType": "Constant",
         "Size": 2, "FillType": "Constant", "FillValue": 3}]}})");
  const Words own{"--kernel", site.path("fill.json")};
  const Words on_gpu = own + Words{"--target", "cuda:sm_80"};
  const Words from_lock{"--locked", lock_of(site)};
  tuned_on_gpu(site, "sm_80", own + Words{"--trust", "default"});
  const Contents online = exported(site, on_gpu);
  CHECK(online.size() == 7);
  CHECK_THAT(online.at("layer.h"),
             ContainsSubstring("int layer(float* y, const float* taps, void* stream);") &&
                 !ContainsSubstring("UNCHECKED"));
  CHECK(lock_in(site, on_gpu)[0]["change"] == "added");
  CHECK(lock_in(site, {"--all"})[0]["change"] == "unchanged");
  CHECK((exported_elsewhere(site) == online));
  CHECK((exported_elsewhere(site, own) == online));
  for (const auto& file : files_in(lock_of(site) + "-files"))
    CHECK_THAT(file.second, !ContainsSubstring(site.path("")));
  check_miss(try_export(site, from_lock + own + Words{"--tolerance", "0.1"}), "--tolerance");

  write_source("taps[0]");
  check_miss(try_export(site, from_lock + own), "edited");
  tuned_on_gpu(site, "sm_80", own);
  CHECK(lock_in(site, on_gpu)[0]["change"] == "updated");
  const Contents edited = exported_elsewhere(site);
  CHECK((edited == exported(site, on_gpu)));
  CHECK_THAT(edited.at("layer.h"), ContainsSubstring("UNCHECKED"));

  write_source("1");
  CHECK(lock_in(site, own + Words{"--remove"})[0]["change"] == "removed");
  CHECK(files_in(lock_of(site) + "-files").size() == 2);
}

TEST_CASE("a miss names the field that differs, in a lock and in the database") {
  const Site site;
  tuned(site, small);
  lock_in(site, small);
  const std::string text = read_file(lock_of(site));
  const std::vector<std::pair<Words, std::string>> misses{
      {own_dense("m=5,n=74,k=70"), "differs in shape key n (37, not 74):"},
      {small + Words{"--dtype", "f16"}, "differs in dtype (f32, not f16):"},
      {small + Words{"--epilogue", "relu"}, "differs in epilogue (none, not relu):"},
      {small + Words{"--threads", "2"}, "differs in threads (1, not 2):"},
      {small + Words{"--target", "cuda:sm_80"}, "differs in device (--target cpu:"}};
  for (const auto& [workload, words] : misses) {
    check_miss(try_export(site, Words{"--locked", lock_of(site)} + workload), words);
    check_miss(site.tune(Words{"best"} + workload), words);
  }
  check_miss(try_export(site, misses[0].first), misses[0].second);
  check_miss(site.tune(Words{"lock", "--file", lock_of(site)} + misses[0].first), misses[0].second);
  CHECK_FALSE(fs::exists(site.path("out")));
  CHECK(read_file(lock_of(site)) == text);
}

TEST_CASE("a model's misses are listed and queued together, and its lock exports as it does") {
  const Site site;
  const Words model{"--model", write_model(site.path("net.onnx"), small_network), "--provider", "own"};
  const Words head = own_dense("m=1,n=10,k=144") + Words{"--epilogue", "bias"};
  tuned(site, head);
  lock_in(site, head);
  const Outcome partly_locked = try_export(site, model + Words{"--locked", lock_of(site)});
  check_miss(partly_locked, "has 1 of the 3 workloads");
  const Outcome partly_tuned =
      site.tune(Words{"lock", "--file", lock_of(site), "--queue", "--trials", "2"} + model);
  check_miss(partly_tuned, "records for 1 of 3 workloads");
  for (const Outcome& outcome : {partly_locked, partly_tuned})
    CHECK_THAT(outcome.err,
               ContainsSubstring("--epilogue bias,relu") && ContainsSubstring("--epilogue bias,add,relu"));
  CHECK_THAT(partly_tuned.err, ContainsSubstring("Queued 2 workloads"));

  site.ask({"resume"});
  CHECK(lock_in(site, model).size() == 3);
  CHECK((exported_elsewhere(site, model) == exported(site, model)));
  CHECK(exported_elsewhere(site).contains("liblayer.a"));
  lock_in(site, model + Words{"--remove"});
  CHECK((exported_elsewhere(site) == exported(site, head)));
}

TEST_CASE("a sparse kernel exports from its lock with no weights") {
  const Site site;
  const Words sparse{"--task", "bsr", "--shape", "m=5", "--provider", "own"};
  const Words with_weights = sparse + Words{"--weights", TUNERD_FIXTURES "/bsr.npz"};
  tuned(site, with_weights);
  lock_in(site, with_weights);
  const Contents online = exported(site, with_weights);
  CHECK((exported_elsewhere(site) == online));
  CHECK((exported_elsewhere(site, sparse) == online));
  // Renewing an entry needs only its pattern, and brings the rest back.
  for (const auto& file : files_in(lock_of(site) + "-files")) {
    if (file.first.ends_with(".object")) fs::remove(fs::path(lock_of(site) + "-files") / file.first);
  }
  CHECK(lock_in(site, {"--all"})[0]["change"] == "unchanged");
  CHECK((exported_elsewhere(site) == online));
  check_miss(try_export(site, {"--locked", lock_of(site), "--task", "bsr", "--shape", "m=6"}),
             "differs in shape key m (5, not 6):");
  check_miss(
      try_export(site, sparse + Words{"--locked", lock_of(site), "--weights", TUNERD_FIXTURES "/csr.npz"}),
      "differs in");
}

TEST_CASE("a lock keeps devices apart, and exports a GPU's kernel with no GPU") {
  Site site;
  const Words on_gpu = small + Words{"--target", "cuda:sm_86"};
  tuned_on_gpu(site, "sm_86", small);
  tuned(site, small);
  lock_in(site, on_gpu);
  lock_in(site, small);
  const Outcome ambiguous = try_export(site, {"--locked", lock_of(site)});
  CHECK(ambiguous.code == 2);
  CHECK_THAT(ambiguous.err, ContainsSubstring("--target cuda:sm_86") && ContainsSubstring("--target cpu:"));
  CHECK((exported_elsewhere(site, {"--target", "cuda"}) == exported(site, on_gpu)));

  CHECK(lock_in(site, on_gpu + Words{"--remove"})[0]["change"] == "removed");
  CHECK((exported_elsewhere(site) == exported(site, small)));
  check_miss(site.tune(Words{"lock", "--remove", "--file", lock_of(site)} + on_gpu), "differs in device");
}

TEST_CASE("a lock's miss is queued for the lock's device, not for the build host's") {
  Site site;
  tuned_on_gpu(site, "sm_86", small);
  lock_in(site, small + Words{"--target", "cuda:sm_86"});
  check_miss(try_export(site, own_dense("m=2,n=3,k=4") +
                                  Words{"--locked", lock_of(site), "--queue", "--trials", "1"}),
             "the same flags and --target cuda:sm_86");
  const Outcome with_no_gpu = site.tune({"resume"});
  CHECK(with_no_gpu.code == 1);
  CHECK_THAT(with_no_gpu.err, ContainsSubstring("Job 2 stays queued: --target cuda:sm_86"));
}

TEST_CASE("a log's entries are locked and removed under its name") {
  const Site site;
  write_file(site.path("old.log"), MadeUpLine{}.text() + '\n');
  const Words logged{"--from-log", site.path("old.log"), "--target", "cpu", "--provider", "own"};
  site.ask(logged + Words{"--trials", "1"});
  lock_in(site, logged);
  CHECK_THAT(read_file(lock_of(site)), ContainsSubstring("locked_for = old.log"));
  CHECK(lock_in(site, logged + Words{"--remove"})[0]["change"] == "removed");
}

TEST_CASE("the manual's CMake lines list a lock's files, and nothing else") {
  const Site site;
  tuned(site, small);
  lock_in(site, small);
  // A model's name may look like a digest.
  write_file(lock_of(site), read_file(lock_of(site)) + "locked_for = face.onnx\n");
  const std::string manual = read_file(TUNERD_DOCS "/builds.md");
  const size_t start = manual.find("file(STRINGS");
  REQUIRE(start != std::string::npos);
  write_file(site.path("list.cmake"),
             manual.substr(start, manual.find("```", start) - start) + "message(\"${files}\")\n");
  const ProcessOutput listed =
      run_process({TUNERD_CMAKE, Words{"-E", "chdir", site.path(""), TUNERD_CMAKE, "-P", "list.cmake"}});
  const std::vector<std::string> files = split(trim(listed.err), ";");
  CHECK(files.size() == 2);
  for (const std::string& file : files) CHECK(fs::is_regular_file(site.path(file)));
}

TEST_CASE("a borrowed kernel is locked with its label, and gives way to a tuned one") {
  Site site;
  const Words newer = small + Words{"--target", "cuda:sm_120"};
  tuned_on_gpu(site, "sm_90", small);
  lock_in(site, newer + Words{"--nearest"});
  CHECK_THAT(read_file(lock_of(site)), ContainsSubstring("borrowed_from = --task dense"));
  CHECK((exported_elsewhere(site) == exported(site, newer + Words{"--nearest"})));

  const Json record = tuned_on_gpu(site, "sm_120", small);
  CHECK(lock_in(site, {"--all"}) == Json::array({{{"change", "updated"}, {"record", record}}}));
  CHECK_THAT(read_file(lock_of(site)), !ContainsSubstring("borrowed_from"));
}

}  // namespace
}  // namespace tunerd::testing

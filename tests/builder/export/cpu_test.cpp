// CPU exports in a bare C program, and what all exports share.

#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <nlohmann/json.hpp>

#include "base/cores.h"
#include "base/failure.h"
#include "base/text.h"
#include "builder/export/package.h"
#include "providers/host.h"
#include "providers/problem.h"
#include "runner/cpu/host.h"
#include "tests/builder/export/site.h"

namespace tunerd::testing {
namespace {

using Catch::Matchers::ContainsSubstring;
using Catch::Matchers::StartsWith;
using Json = nlohmann::json;

const Workload product{"dense", "m=3,n=17,k=9"};
const Workload convolution{
    "conv2d", "c=3,h=9,w=8,k=5,r=3,s=2,stride=2x1,pad=1", "nhwc", "bf16", nullptr, "add,relu,bias"};

std::string host() {
  return host_architectures().front();
}

TEST_CASE("a model's kernels, oneDNN's among them, are one library that checks its pointers") {
  ExportSite site;
  site.add_ours(convolution, host());
  site.add_ours({"bsr", "m=3,n=24,k=20,block=4x4,density=0.4", "", "int8", nullptr, "bias"}, host());
  site.add_ours(
      {"bsr", "m=2", "", "", std::make_shared<BlockPattern>(BlockPattern{8, 8, 4, 4, {0, 0, 0}, {}})},
      host());
  setenv("TUNERD_PLUGINS", TUNERD_BUILD_FOLDER "/lib/tunerd", 1);
  for (const Workload& workload : {product, Workload{"dense", "m=4,n=8,k=8", "", "f32", nullptr, "bias"}}) {
    const auto op = make_operator(workload);
    const Architecture& architecture = architecture_named(host());
    const Config config = survey_libraries(*op, architecture).at(0).configs.at(0);
    site.add_library(workload, host(), "onednn", library_artifact(*op, architecture, config).source,
                     TUNERD_BUILD_FOLDER "/lib/tunerd/onednn.o");
  }
  for (const bool shared : {false, true}) {
    site.build("cpu_user.c", shared);
    site.expect_right("answers");
  }
  const ProcessOutput missing = site.run("codes", {"TUNERD_LIBRARIES=nowhere"});
  CHECK(missing.status.describe() == "exit code 0");
  CHECK_THAT(missing.out, StartsWith("0 runs\n0 runs\n0 runs\n1 not installed: no libdnnl"));
}

TEST_CASE("the threaded kernels of a library share one pool") {
  if (usable_cores() < 2) SKIP("this needs two cores");
  ExportSite site;
  for (const char* shape : {"m=32,n=256,k=128", "m=48,n=256,k=128"})
    site.add_ours({.task = "dense", .shape = shape, .threads = 2}, host());
  site.build("cpu_user.c", true);
  site.expect_right("one-pool");
}

// .ci/parts/other-processors runs the same program on emulated processors, from TUNERD_KEEP_EXPORT.
TEST_CASE("a kernel runs where the runner finds its instruction set, and elsewhere returns a code") {
  const bool on_arm = host().starts_with("neon");
  ExportSite site;
  std::string expected;
  for (const Architecture& architecture : architectures()) {
    if (architecture.backend != Backend::cpu || architecture.name.starts_with("neon") != on_arm) continue;
    site.add_ours({"dense", "m=3,n=17,k=9", "", "int8"}, architecture.name);
    expected += std::ranges::count(host_architectures(), architecture.name) > 0
                    ? "0 runs\n"
                    : concat("3 architecture: the kernel needs ", architecture.name,
                             ", which this processor or its operating system lacks\n");
  }
  site.build("cpu_user.c", false);
  const ProcessOutput output = site.run("codes");
  CHECK(output.status.describe() == "exit code 0");
  CHECK(output.out == expected);
  if (const char* keep = std::getenv("TUNERD_KEEP_EXPORT")) std::filesystem::copy(site.folder.path(), keep);
}

TEST_CASE("any builder exports for the other kind of processor, but not for two in one library") {
  ExportSite site;
  site.add_ours(product, host().starts_with("neon") ? "avx2" : "neondot");
  CHECK_THAT(make_package(site.task).at("libnet.so"), StartsWith("\177ELF"));
  site.add_ours(product, host());
  CHECK_THROWS_AS(make_package(site.task), TrialError);
}

TEST_CASE("the table, the header and the manifest name each kernel, and keep users' text as text") {
  const std::string hostile = "*/ #error \"\\22 ?\?/ \xc3\xa9\r{} %s \\";
  ExportSite site;
  pb::ShippedKernel& first = site.add_ours(convolution, host());
  first.mutable_part()->set_count(2);
  first.mutable_part()->add_nodes("/layer1/Conv");
  first.mutable_part()->add_nodes(hostile);
  first.mutable_record()->mutable_device()->set_model(hostile + "\n#error");
  first.mutable_record()->set_stale(true);
  first.mutable_record()->set_stale_because("another compiler made it");
  pb::Record& borrowed = *site.add_ours(product, host()).mutable_record();
  borrowed.mutable_workload()->set_shape("m=4,n=17,k=9,batch=1");
  borrowed.set_nearest(true);
  borrowed.set_borrowed_from("--shape m=4,n=17,k=9");
  site.build("cpu_user.c", false);

  const std::string name = "net_conv2d_n1_c3_h9_w8_k5_r3_s2_stride2x1_pad1_nhwc_bf16_add_relu_bias";
  CHECK(exported_functions(site.task) == Words{name, "net_dense_m3_n17_k9"});
  CHECK(site.run("table").out == concat(name,
                                        "|conv2d|n=1,c=3,h=9,w=8,k=5,r=3,s=2,stride=2x1,pad=1,dilation=1,"
                                        "groups=1|nhwc|bf16|add,relu,bias|2|",
                                        "/layer1/Conv|", hostile,
                                        "\nnet_dense_m3_n17_k9|dense|m=3,n=17,k=9,batch=1||f32||1\n"));
  CHECK_THAT(
      read_file(site.folder / "out/net.h"),
      ContainsSubstring("STALE     another compiler") &&
          ContainsSubstring("NEAREST   not tuned for this workload") &&
          ContainsSubstring(
              name + "(const void* x, const void* packed, const void* add, const void* bias, void* y"));
  const Json kernels = Json::parse(read_file(site.folder / "out/net.json"))["kernels"];
  CHECK(kernels[0]["function"] == name);
  CHECK(kernels[0]["nodes"][1] == hostile);
  CHECK(kernels[0]["arguments"] == Json{"x", "packed", "add", "bias", "y", "workspace"});
  CHECK(kernels[0]["tensors"]["y"] == Json{{"dtype", "bf16"}, {"shape", {1, 5, 9, 5}}});
  CHECK(kernels[0]["record"]["stale"] == true);
  CHECK(kernels[1]["tensors"]["x"]["shape"] == Json{3, 9});
  CHECK(kernels[1]["record"]["match"] == "nearest");
}

TEST_CASE("a package's bytes depend on its kernels alone") {
  for (const std::string& architecture : {host(), std::string("sm_75")}) {
    ExportSite site;
    site.add_ours(product, architecture);
    const auto files = make_package(site.task);
    pb::ShippedKernel& kernel = *site.task.mutable_kernels(0);
    kernel.mutable_part()->mutable_workload()->set_weights_path("/elsewhere");
    kernel.mutable_part()->mutable_workload()->set_shape("K=9, n=17, m=3");
    kernel.mutable_artifact()->clear_ptx();
    pb::Record& record = *kernel.mutable_record();
    record.set_id(7);
    record.set_job(3);
    record.set_pinned(true);
    record.set_measured_at("later");
    record.mutable_timing()->set_time_ms(2);
    record.mutable_device()->set_identity("another host");
    CHECK((make_package(site.task) == files));
    for (const auto& [name, contents] : files) {
      CAPTURE(name);
      CHECK(contents.find(TUNERD_BUILD_FOLDER) == std::string::npos);
    }
  }
}

}  // namespace
}  // namespace tunerd::testing

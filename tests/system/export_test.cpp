// `tune export` through the real programs. tests/builder/export has what the libraries do.

#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <nlohmann/json.hpp>

#include "base/text.h"
#include "tests/support/onnx_models.h"
#include "tests/system/harness.h"

namespace tunerd::testing {
namespace {

using Catch::Matchers::ContainsSubstring;

// Builds main.cpp of the site as a user would, and runs it.
ProcessOutput build_and_run(const Site& site, const std::string& source, const Words& libraries,
                            const Words& environment) {
  write_file(site.path("main.cpp"), source);
  Words arguments = Words{"-Wall", "-Werror", site.path("main.cpp"), "-o", site.path("user")} + libraries;
  if (*TUNERD_SANITIZE != '\0') arguments.emplace_back("-fsanitize=" TUNERD_SANITIZE);
  const ProcessOutput built = run_process({TUNERD_CXX_COMPILER, arguments});
  INFO(built.err);
  REQUIRE(built.status.code == 0);
  return run_process({.program = site.path("user"), .environment = environment});
}

// With x and w all ones, each output counts the taps that fall inside the image.
constexpr const char* convolution_user = R"(
#include <cuda.h>
#include <stdio.h>
#include "out/conv.h"
static void* ones(size_t bytes) {
  CUdeviceptr address = 0;
  if (bytes > 0 && cuMemAlloc(&address, bytes) == CUDA_SUCCESS) cuMemsetD32Async(address, 0x3f800000, bytes / 4, nullptr);
  return (void*)address;
}
int main() {
  if (conv_check() != 0) return puts(conv_error()), 2;
  float y[8][7][7];
  void *packed = ones(conv_packed_bytes()), *on_gpu = ones(sizeof y);
  if (conv_pack(ones(4 * 8 * 8 * 9), packed, nullptr) || conv(ones(sizeof y), packed, on_gpu, ones(conv_workspace_bytes()), nullptr))
    return puts(conv_error()), 3;
  cuMemcpyDtoH(y, (CUdeviceptr)on_gpu, sizeof y);
  printf("%.0f %.0f %.0f", y[0][0][0], y[3][0][3], y[7][5][5]);
})";

// TVM's exported CUDA had no grid or block size, and its user guessed.
TEST_CASE("a convolution that was tuned on a GPU is exported with none, and runs in a bare C++ program") {
  Site site;
  const Words without_gpu = site.environment;
  std::filesystem::create_directory(site.path("measured"));
  const Words gpu{"TUNERD_STAND_IN_ARCHITECTURE=sm_86", "TUNERD_STAND_IN_KERNELS=" + site.path("measured")};
  site.use_stand_in_gpu();
  site.environment = site.environment + gpu;
  const Words layer{"--task", "conv2d", "--shape", "c=8,h=7,w=7,k=8,r=3,s=3,pad=1", "--provider", "own"};
  const auto exporting = [&](const char* folder) {
    return Words{"export", "--name", "conv", "--out", site.path(folder)} + layer;
  };
  CHECK_THAT(site.tune(layer + Words{"--trials", "2"}).out, ContainsSubstring("tune export --task conv2d"));
  const Json record = site.ask(exporting("auto")).json()["record"];
  CHECK(record["architecture"] == "sm_86");

  site.environment = without_gpu;
  CHECK(site.tune(exporting("out") + Words{"--target", "cuda:sm_75"}).code == 3);
  const Json written = site.ask(exporting("out") + Words{"--target", "cuda:sm_86"}).json();
  CHECK(written["kernels"] == Json::array({{{"function", "conv"}, {"record", record}}}));
  REQUIRE(written["files"].size() == 7);
  for (const std::filesystem::path file : written["files"].get<Words>())
    CHECK((read_file(file) == read_file(site.path("auto") / file.filename())));
  CHECK_THAT(read_file(site.path("out/conv.h")),
             ContainsSubstring("(x, packed, y, workspace, tables): grid "));

  const std::filesystem::path stand_in = program_path("").parent_path().parent_path() / "stand_in";
  // The stand-in knows only the cubins that the runner gave it.
  const ProcessOutput output =
      build_and_run(site, convolution_user,
                    {"-isystem", TUNERD_CUDA_INCLUDE, site.path("out/libconv.a"), stand_in / "libcuda.so.1",
                     "-ldl", "-pthread", "-Wl,--allow-shlib-undefined"},
                    gpu + Words{"LD_LIBRARY_PATH=" + stand_in.string(), "ASAN_OPTIONS=detect_leaks=0"});
  CHECK(output.out == "32 48 72");
}

// With all inputs ones, the dense layer gives its 144 terms and the bias.
constexpr const char* model_user = R"(
#include <stdio.h>
#include "out/net.h"
alignas(64) static float ones[1 << 12], packed[1 << 16], workspace[1 << 16], y[1 << 12];
int main() {
  for (float& value : ones) value = 1;
  for (size_t i = 0; i < net_kernel_count(); ++i) {
    const net_kernel* kernel = net_kernel_at(i);
    if (kernel->packed_bytes() > sizeof packed || kernel->workspace_bytes() > sizeof workspace) return 2;
    if (kernel->pack(ones, packed) || kernel->call(ones, packed, ones, ones, y, workspace)) return 3;
    printf("%s x%zu %.0f, ", kernel->nodes[0], kernel->calls, y[0]);
  }
  y[0] = 0;
  if (net_dense_m1_n10_k144_bias(ones, packed, ones, y, workspace)) return 4;
  printf("%.0f", y[0]);
})";

TEST_CASE("a model is exported as one library, once all its workloads have records") {
  const Site site;
  const Words model{
      "--model", write_model(site.path("net.onnx"), small_network), "--target", "cpu", "--provider", "own"};
  const Words exporting = Words{"export", "--name", "net", "--out", site.path("out")} + model;
  CHECK(site.tune(exporting).code == 3);
  CHECK_FALSE(std::filesystem::exists(site.path("out")));
  site.ask(model + Words{"--trials", "3"});
  CHECK_THAT(site.tune(exporting).out,
             ContainsSubstring("Wrote 3 kernels") && ContainsSubstring("net_dense_m1_n10_k144_bias"));
  const Json written = site.ask(exporting).json();
  CHECK(written["files"].size() == 5);
  CHECK(written["kernels"][0]["function"] == "net_conv2d_n1_c4_h6_w6_k4_r3_s3_pad1_bias_relu");
  CHECK(written["kernels"][2]["record"]["task"] == "dense");
  CHECK(build_and_run(site, model_user, {site.path("out/libnet.a")}, {}).out ==
        "conv1 x2 17, conv3 x1 6, head x1 145, 145");
}

}  // namespace
}  // namespace tunerd::testing

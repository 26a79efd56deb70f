#include <elf.h>

#include <catch2/catch_test_macros.hpp>
#include <cstring>
#include <map>

#include "base/failure.h"
#include "base/text.h"
#include "builder/cpu/compile.h"
#include "builder/cpu/link.h"
#include "runner/comparison.h"
#include "runner/cpu/cpu_device.h"
#include "runner/cpu/host.h"
#include "schedules/ir/print.h"
#include "tests/support/awkward_shapes.h"

namespace tunerd {
namespace {

// Checks the default config and a few others against the reference.
void check_configs(const Workload& workload, const std::string& instruction_set, int sampled, uint64_t seed) {
  const auto op = make_operator(workload);
  const Architecture& architecture = architecture_named(instruction_set);
  const ConfigSpace space = op->space(architecture);
  const Problem problem = Problem::seeded(*op, seed);
  const auto device = open_cpu_device(instruction_set);
  Sampler sampler(space, seed);
  std::optional<Point> point = space.default_point();
  for (int i = 0; i <= sampled && point; ++i, point = sampler.next()) {
    INFO(workload.shape << " " << workload.layout << " " << instruction_set << " "
                        << space.config_at(*point).text());
    const Artifact artifact = compile_for_cpu(space.lower(*point), architecture);
    CHECK_NOTHROW(problem.compare(device->load(artifact, problem)->run()));
  }
}

std::string sampled_listings(const Workload& workload, const char* instruction_set) {
  const ConfigSpace space = make_operator(workload)->space(architecture_named(instruction_set));
  Sampler sampler(space, 1);
  std::string text = ir::list(space.lower(space.default_point())).text;
  for (int i = 0; i < 20; ++i) {
    if (const auto point = sampler.next()) text += ir::list(space.lower(*point)).text;
  }
  return text;
}

TEST_CASE("conv2d equals the reference on awkward shapes") {
  Random random(1);
  for (int i = 0; i < 60; ++i)
    check_configs(testing::awkward_conv2d(random), random.pick(host_architectures()), 2, i);
}

TEST_CASE("dense equals the reference on awkward shapes") {
  Random random(2);
  for (int i = 0; i < 40; ++i)
    check_configs(testing::awkward_dense(random), random.pick(host_architectures()), 2, i);
}

TEST_CASE("shapes that other tuners get wrong are right") {
  for (const char* shape :
       {"c=3,h=229,w=229,k=32,r=3,s=3", "c=3,h=40,w=40,k=64,r=7,s=7,stride=2,pad=0x0x1x1",
        "c=8,h=17,w=19,k=8,r=3,s=3,dilation=1x4,pad=1x2x2x1", "c=12,h=6,w=6,k=18,r=3,s=3,groups=3",
        "c=8,h=9,w=9,k=16,r=3,s=3,groups=8", "c=512,h=14,w=14,k=1,r=1,s=1", "c=1,h=1,w=1,k=1,r=1,s=1",
        "c=2,h=12,w=150,k=3,r=9,s=101,pad=4x70x4x70,stride=1x5"}) {
    for (const char* layout : {"nchw", "nhwc"})
      check_configs({"conv2d", shape, layout}, host_architectures()[0], 1, 3);
  }
}

TEST_CASE("kernels for Arm are made on any host") {
  const Architecture& neon = architecture_named("neon");
  Random random(3);
  for (const Workload& workload : {Workload{"conv2d"}, Workload{"dense"}, testing::awkward_conv2d(random)}) {
    const ConfigSpace space = make_operator(workload)->space(neon);
    Elf64_Ehdr header{};
    std::memcpy(&header, compile_for_cpu(space.lower(space.default_point()), neon).binary.data(),
                sizeof header);
    CHECK(header.e_machine == EM_AARCH64);
  }
}

TEST_CASE("the default conv2d has tens of thousands of configs") {
  for (const char* instruction_set : {"avx512", "avx2", "neon"}) {
    CHECK(make_operator({"conv2d"})->space(architecture_named(instruction_set)).count_legal() >= 20000);
  }
}

TEST_CASE("different configs make different code") {
  Random random(4);
  for (int round = 0; round < 60; ++round) {
    const Workload workload = round == 0       ? Workload{"conv2d"}
                              : round % 2 == 0 ? testing::awkward_conv2d(random)
                                               : testing::awkward_dense(random);
    const ConfigSpace space = make_operator(workload)->space(architecture_named("avx512"));
    Sampler sampler(space, round);
    std::map<std::string, std::string> config_by_listing;
    for (int i = 0; i < 100; ++i) {
      const auto point = sampler.next();
      if (!point) break;
      const std::string config = space.config_at(*point).text();
      INFO(workload.shape << " " << workload.layout);
      REQUIRE(config_by_listing.emplace(ir::list(space.lower(*point)).text, config).first->second == config);
    }
  }
}

// Stored records name configs by template version. When this fails, raise the version and the fingerprint
// together.
TEST_CASE("a CPU template changes only with its version") {
  const auto state = [](const std::vector<Workload>& workloads) {
    std::string text;
    for (const Workload& workload : workloads)
      text += sampled_listings(workload, "avx512") + sampled_listings(workload, "avx2");
    return concat(make_operator(workloads[0])->template_version(Backend::cpu), ':', fingerprint(text));
  };
  CHECK(state({{"conv2d"},
               {"conv2d", "", "nhwc"},
               {"conv2d", "c=8,h=30,w=30,k=8,r=3,s=3,stride=2,pad=1,groups=8"}}) ==
        "2:d77cb7d2166307c6cfe02c4e406fbe1f");
  CHECK(state({{"dense"}, {"dense", "m=9,n=5,k=300,batch=2"}}) == "2:f4c250ca5ea54282f377db4769062ecb");
}

TEST_CASE("the end of a row is stored under a mask only where there are mask registers") {
  const auto masks_a_store = [](const std::string& instruction_set) {
    const Architecture& architecture = architecture_named(instruction_set);
    const ConfigSpace space =
        make_operator({"conv2d", "c=4,h=14,w=14,k=4,r=3,s=3,pad=1,groups=4"})->space(architecture);
    return llvm_text(space.lower(space.default_point()), architecture).find("masked.store") !=
           std::string::npos;
  };
  CHECK(masks_a_store("avx512"));
  CHECK_FALSE(masks_a_store("avx2"));
}

TEST_CASE("a failed link is not blamed on a config") {
  Failure failure{.blame = Blame::config};
  try {
    link_shared_library({"no object file"}, "libkernel.so");
  } catch (const TrialError& error) {
    failure = error.failure();
  }
  CHECK(failure.blame == Blame::infrastructure);
  CHECK_FALSE(failure.log.empty());
}

}  // namespace
}  // namespace tunerd

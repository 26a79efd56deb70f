#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <cmath>

#include "base/text.h"
#include "builder/cpu/compile.h"
#include "builder/cuda/compile.h"
#include "builder/verify/verifier.h"
#include "runner/comparison.h"
#include "runner/cpu/cpu_device.h"
#include "runner/cpu/host.h"
#include "runner/emulated/emulated_device.h"
#include "schedules/ir/builder.h"
#include "tests/support/awkward_shapes.h"

namespace tunerd {
namespace {

using Catch::Matchers::ContainsSubstring;

std::vector<std::string> all_architectures() {
  std::vector<std::string> names = host_architectures();
  names.insert(names.end(), {"sm_61", "sm_80"});
  return names;
}

Values output_of(const ir::Program& program, const Architecture& architecture, const Inputs& inputs) {
  const bool on_cpu = architecture.backend == Backend::cpu;
  const auto device = on_cpu ? open_cpu_device(architecture.name) : open_emulated_device(architecture);
  const auto kernel = device->load(
      on_cpu ? compile_for_cpu(program, architecture) : compile_for_cuda(program, architecture), inputs);
  const Values y = kernel->run();
  return {y.type(), {y.bytes().begin(), y.bytes().end()}};
}

Values default_output(const Operator& op, const std::string& architecture_name, const Inputs& inputs) {
  const Architecture& architecture = architecture_named(architecture_name);
  const ConfigSpace space = op.space(architecture);
  return output_of(space.lower(space.default_point()), architecture, inputs);
}

// y = epilogue(x * factor), four lanes at a time.
Values scaled(const Values& x, float factor, const std::string& epilogue, const Architecture& architecture) {
  const int64_t vectors = std::ssize(x) / 4;
  ir::Builder b;
  b.compute_as(Numerics::parse(name_of(x.type()), epilogue, false), {});
  const ir::View from = b.input({vectors, 4});
  const ir::View to = b.output({vectors, 4});
  b.run_stage("scale", {}, [&] {
    b.loop("i", vectors, [&](const ir::Expr& i) {
      b.store(to(i, 0).vector(4), load(from(i, 0).vector(4)) * ir::real(factor, 4));
    });
  });
  return output_of(b.finish(), architecture, {x, {}, 4 * vectors});
}

TEST_CASE("16-bit floats round to the nearest, and to the even one of two") {
  CHECK(f16_bits(1) == 0x3c00);
  CHECK(f16_bits(1 + 0x1p-11) == 0x3c00);
  CHECK(f16_bits(1 + 0x3p-11) == 0x3c02);
  CHECK(f16_bits(65519) == 0x7bff);
  CHECK(f16_bits(-65520) == 0xfc00);
  CHECK(f16_bits(0x1.1p-25) == 1);
  CHECK(f16_bits(-0.0) == 0x8000);
  CHECK(bf16_bits(-1 - 0x3p-8) == 0xbf82);
  CHECK(bf16_bits(1e39) == 0x7f80);
}

TEST_CASE("kernels widen and round every 16-bit value as the reference does") {
  std::vector<uint16_t> patterns(1 << 16);
  std::iota(patterns.begin(), patterns.end(), 0);
  for (const DType type : {DType::f16, DType::bf16}) {
    const Values x = Values::view(type, std::as_bytes(std::span(patterns)));
    const Values expected = Values::generate(type, std::ssize(x), [&](int64_t i) { return 1.5 * x[i]; });
    for (const std::string& name : all_architectures()) {
      const Values y = scaled(x, 1.5F, "", architecture_named(name));
      int64_t wrong = 0;
      for (size_t i = 0; i < x.size(); ++i)
        wrong += y[i] == expected[i] || (std::isnan(y[i]) && std::isnan(x[i])) ? 0 : 1;
      INFO(name << ' ' << name_of(type));
      CHECK(wrong == 0);
    }
  }
}

TEST_CASE("gelu is the erf form, far into its tail, and activations keep NaN") {
  const Values x = Values::generate(
      DType::f32, 400, [](int64_t i) { return i == 0 ? NAN : static_cast<double>(i - 160) / 16; });
  for (const std::string& name : all_architectures()) {
    INFO(name);
    const Values y = scaled(x, 1, "gelu,gelu", architecture_named(name));
    const auto gelu = [](double value) { return value * std::erfc(-value / std::sqrt(2.0)) / 2; };
    for (size_t i = 1; i < x.size(); ++i) REQUIRE(std::abs(y[i] - gelu(gelu(x[i]))) <= 2e-5 * std::abs(y[i]));
    CHECK(std::isnan(y[0]));
    CHECK(scaled(std::vector<float>(4, -INFINITY), 1, "gelu", architecture_named(name))[0] == 0);
    CHECK(std::isnan(scaled(x, 1, "relu", architecture_named(name))[0]));
  }
}

TEST_CASE("an epilogue is applied in the order given, with a bias for each channel") {
  const auto result = [](const std::string& layout, const std::string& epilogue,
                         const std::vector<Values>& operands) {
    const auto op = make_operator({"conv2d", "c=1,h=1,w=2,k=2,r=1,s=1", layout, "", nullptr, epilogue});
    return Problem::of(*op, std::vector{1.0F, -2.0F}, std::vector{1.0F, 10.0F}, operands).expected;
  };
  const Values bias = std::vector{1.0F, 5.0F};
  const Values add = std::vector{100.0F, 200.0F, 300.0F, 400.0F};
  CHECK(result("nchw", "bias,relu", {bias}) == std::vector{2.0F, 0.0F, 15.0F, 0.0F});
  CHECK(result("nchw", "relu,bias", {bias}) == std::vector{2.0F, 1.0F, 15.0F, 5.0F});
  CHECK(result("nhwc", " Add, BIAS", {add, bias}) == std::vector{102.0F, 215.0F, 299.0F, 385.0F});
  CHECK_THROWS_WITH(result("", "bias,bias", {}), ContainsSubstring("only once"));
}

TEST_CASE("int8 is exact at the ends of its range, past what f32 can hold") {
  constexpr int64_t k = 1101;
  const auto op = make_operator({"dense", concat("m=2,n=2,k=", k), "", "int8"});
  const Values ends = Values::generate(DType::int8, 2 * k, [](int64_t i) { return i < k ? -128 : 127; });
  const Problem problem = Problem::of(*op, ends, ends);
  REQUIRE(problem.expected[3] == 127 * 127 * k);
  for (const std::string& name : all_architectures())
    CHECK(default_output(*op, name, problem) == problem.expected);
  const Values off_by_one =
      Values::generate(DType::int32, 4, [&](int64_t i) { return problem.expected[i] + (i == 3 ? 1 : 0); });
  CHECK_THROWS_WITH(problem.compare(off_by_one), ContainsSubstring("1 of 4"));
}

TEST_CASE("small floats are summed in f32, and rounded once") {
  for (const DType type : {DType::f16, DType::bf16}) {
    const auto op = make_operator({"dense", "m=1,n=1,k=8192", "", std::string(name_of(type))});
    const Values ones = Values::generate(type, 8192, [](int64_t) { return 1; });
    for (const std::string& name : all_architectures())
      CHECK(default_output(*op, name, Problem::of(*op, ones, ones))[0] == 8192);
  }
}

TEST_CASE("every operator is proved and right in every type, with any epilogue") {
  Random random(11);
  for (int round = 0; round < 90; ++round) {
    const auto draw =
        std::array{testing::awkward_conv2d, testing::awkward_dense, testing::awkward_bsr}[round % 3];
    const Workload workload = testing::with_random_numerics(draw(random), random);
    const Architecture& architecture = architecture_named(random.pick(all_architectures()));
    const auto op = make_operator(workload);
    const ConfigSpace space = op->space(architecture);
    const Point point = Sampler(space, random.next()).next().value();
    INFO(workload.task << ' ' << workload.shape << ' ' << workload.layout << ' ' << workload.dtype << ' '
                       << workload.epilogue << ' ' << architecture.name << ' '
                       << space.config_at(point).text());
    const ir::Program program = space.lower(point);
    const Verdict verdict = verify(program, architecture);
    INFO(verdict.message);
    CHECK(verdict.proved());
    const Problem problem = Problem::seeded(*op, random.next());
    CHECK_NOTHROW(problem.compare(output_of(program, architecture, problem)));
  }
}

TEST_CASE("atomic sums are offered only where they are finished results, and may vary") {
  const auto offers_atomics = [](const std::string& dtype, const std::string& epilogue, bool deterministic) {
    const ConfigSpace space =
        make_operator({"dense", "m=16,n=16,k=8192", "", dtype, nullptr, epilogue, deterministic})
            ->space(architecture_named("sm_80"));
    return std::ranges::any_of(space.algorithms(), [](const Algorithm& algorithm) {
      return std::ranges::any_of(algorithm.knobs, [](const Knob& knob) {
        return std::ranges::count(knob.values, KnobValue("atomic")) > 0;
      });
    });
  };
  CHECK(offers_atomics("f32", "", false));
  CHECK(offers_atomics("int8", "", true));
  CHECK_FALSE(offers_atomics("f32", "", true));
  CHECK_FALSE(offers_atomics("f32", "relu", false));
  CHECK_FALSE(offers_atomics("f16", "", false));
}

TEST_CASE("a schedule that mixes operands is told whether their types or their lanes differ") {
  const ir::Expr scalar = ir::real(1);
  const ir::Expr vector = ir::real(1, 4);
  CHECK_THROWS_WITH(ir::fma(scalar, vector, vector), ContainsSubstring("needs broadcast()"));
  CHECK_THROWS_WITH(ir::fma(vector, vector, scalar), ContainsSubstring("needs broadcast()"));
  CHECK_THROWS_WITH(scalar + vector, ContainsSubstring("needs broadcast()"));
  CHECK_THROWS_WITH(ir::fma(vector, ir::whole(1, 4), vector), ContainsSubstring("differ in type"));
}

}  // namespace
}  // namespace tunerd

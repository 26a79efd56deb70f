#pragma once

// Lines as AutoTVM writes them, with made-up times.

#include <format>
#include <random>
#include <string>

namespace tunerd::testing {

struct MadeUpLine {
  std::string target = "cuda -keys=cuda,gpu -arch=sm_75 -max_num_threads=1024 -thread_warp_size=32";
  std::string task = "dense_small_batch.gpu";
  std::string args = R"([["TENSOR", [4, 8], "float32"], ["TENSOR", [16, 8], "float32"], null, "float32"])";
  int64_t index = 1;
  std::string knobs = R"([["tile_k", "sp", [-1, 8]]])";
  std::string costs = "[0.002]";
  int error_no = 0;
  double unix_time = 1638857347.25;

  std::string text() const {
    return std::format(
        R"({{"input": ["{}", "{}", {}, {{}}], "config": {{"index": {}, "code_hash": null, "entity": {}}}, )"
        R"("result": [{}, {}, 2.1024405956268311, {}], "version": 0.2, "tvm_version": "0.8.dev0"}})",
        target, task, args, index, knobs, costs, error_no, unix_time);
  }
};

// A long run over convolutions, 2,000 trials each, of which a sixth fail. No two lines are equal.
inline MadeUpLine line_of_a_long_run(int64_t number) {
  std::minstd_rand random(number + 1);
  random.discard(2);
  const auto factor = [&] { return 1 << random() % 5; };
  const auto split = [&] { return std::format("[-1, {}, {}, {}]", factor(), factor(), factor()); };
  const auto cost = [&] { return 1e-4 + static_cast<double>(random()) * 1e-12; };
  const int64_t layer = number / 2000;
  MadeUpLine line{.task = "conv2d_nchw.cuda", .index = static_cast<int64_t>(random() % 100'000'000)};
  line.args =
      std::format(R"([["TENSOR", [1, {0}, {1}, {1}], "float32"], ["TENSOR", [256, {0}, 3, 3], "float32"], )"
                  R"([1, 1], [1, 1, 1, 1], [1, 1], "float32"])",
                  16 + 8 * (layer / 4), 7 << layer % 4);
  line.knobs = std::format(
      R"([["tile_f", "sp", {}], ["tile_y", "sp", {}], ["tile_x", "sp", {}], ["tile_rc", "sp", [-1, {}]], )"
      R"(["tile_ry", "sp", [-1, 3]], ["tile_rx", "sp", [-1, 1]], ["auto_unroll_max_step", "ot", 1500], )"
      R"(["unroll_explicit", "ot", {}]])",
      split(), split(), split(), factor(), random() % 2);
  line.error_no = random() % 6 == 0 ? 1 : 0;
  line.costs = line.error_no != 0 ? "[1000000000.0]" : std::format("[{}, {}, {}]", cost(), cost(), cost());
  line.unix_time += 1.0371 * static_cast<double>(number);
  return line;
}

// A convolution of version 0.1. `args` are those of its workload, after the tensors.
inline std::string old_line(const std::string& target, const std::string& key, const std::string& knobs,
                            const std::string& args = R"([1, 1], [1, 0], [1, 1], "NCHW", "float32")") {
  return std::format(
      R"({{"i": ["{}", "topi_nn_conv2d", [], {{}}, ["conv2d", [1, 8, 9, 9, "float32"], [4, 8, 3, 1, "float32"], {}], )"
      R"({{"i": 7, "t": "{}", "c": null, "e": {}}}], "r": [[5.29315e-06], 0, 82.5, 1601331938.5853186], "v": 0.1}})",
      target, args, key, knobs);
}

inline std::string knobs_named(std::initializer_list<const char*> names) {
  std::string knobs;
  for (const char* name : names) knobs += std::format(R"({}["{}","ot",1])", knobs.empty() ? "" : ",", name);
  return '[' + knobs + ']';
}

inline const std::string direct_cuda_knobs =
    knobs_named({"tile_f", "tile_y", "tile_x", "tile_rc", "tile_rx", "tile_ry", "auto_unroll_max_step",
                 "unroll_explicit"});

inline const std::string ansor_line =
    R"({"i": [["[\"matmul\", 8]", "llvm", [6, 64], "", 1, []], [[], [["CI", 8]]]], "r": [[0.1], 0, 0.6, 1], "v": "v0.6"})";

}  // namespace tunerd::testing

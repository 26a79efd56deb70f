#include "formats/logs/autotvm.h"

#include <catch2/catch_approx.hpp>
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include "base/error.h"
#include "base/text.h"
#include "formats/logs/autotvm_tasks.h"
#include "formats/logs/recognise.h"
#include "tests/formats/made_up_log.h"

namespace tunerd::logs {
namespace {

using Catch::Matchers::ContainsSubstring;
using testing::direct_cuda_knobs;
using testing::knobs_named;
using testing::MadeUpLine;
using testing::old_line;

TvmTrial trial_of(const std::string& line) {
  return read_trial(JsonLine(line).root());
}

// `rest` may have ' for ".
std::string args(const std::string& x, const std::string& w, std::string rest,
                 const std::string& type = "float32") {
  std::ranges::replace(rest, '\'', '"');
  return std::format(R"([["TENSOR",[{0}],"{2}"],["TENSOR",[{1}],"{2}"]{3}{4}])", x, w, type,
                     rest.empty() ? "" : ",", rest);
}

TEST_CASE("a line has the mean of its costs, or the kind of its failure") {
  CHECK(*trial_of(MadeUpLine{.costs = "[0.001, 0.001, 0.004]"}.text()).time_ms == Catch::Approx(2));
  std::vector<std::string_view> kinds;
  for (int error_no = 1; error_no <= 9; ++error_no) {
    const TvmTrial trial = trial_of(MadeUpLine{.costs = "[NaN]", .error_no = error_no}.text());
    CHECK_FALSE(trial.time_ms);
    kinds.push_back(name_of(trial.status()));
  }
  CHECK(join(kinds, " ") ==
        "over_limit compile_error compile_error crash wrong_answer timeout timeout infrastructure "
        "infrastructure");
  for (const char* costs : {"[NaN]", "[1, Infinity]", "[-1]", "[]", "[1e308]"})
    CHECK_THROWS_WITH(trial_of(MadeUpLine{.costs = costs}.text()), ContainsSubstring("no failure"));
  CHECK_THROWS_WITH(trial_of(MadeUpLine{.knobs = "[[\"a\"]]"}.text()), ContainsSubstring("each knob"));
  CHECK_THROWS_WITH(trial_of(R"({"input": [], "version": 0.3})"), ContainsSubstring("version is 0.3"));
  CHECK(knobs_of(JsonLine(MadeUpLine{.knobs = R"([["a","sp",[-1,2]],["b","ot",NaN]])"}.text()).root()) ==
        R"({"a":[-1,2],"b":"NaN"})");
}

TEST_CASE("an old line is rewritten as later releases of TVM ask for it") {
  const std::string line = old_line("cuda -model=titanx", "direct", direct_cuda_knobs);
  const std::string rewritten = in_version_2(line);
  CHECK(
      rewritten ==
      R"({"input":["cuda -model=titanx","conv2d_nchw.cuda",)" +
          args("1,8,9,9", "4,8,3,1", "[1,1],[1,0,1,0],[1,1],'float32'") +
          R"(,{}],"config":{"index":7,"code_hash":null,"entity":)" + direct_cuda_knobs +
          R"(},"result":[[0.00000529315],0,82.5,1601331938.5853186],"version":0.2,"tvm_version":"unknown"})");
  CHECK(trial_of(rewritten).workload == trial_of(line).workload);
  CHECK(trial_of(rewritten).measurement == trial_of(line).measurement);
  CHECK(in_version_2(old_line("cuda -model=titanx", "direct", direct_cuda_knobs,
                              R"([1, 1], [1, 0], "NCHW", "float32")")) == rewritten);

  const TvmWorkload x86 = trial_of(old_line("llvm -mcpu=skylake", "direct",
                                            knobs_named({"tile_ic", "tile_oc", "tile_ow", "unroll_kw"})))
                              .workload;
  CHECK(x86.task == "conv2d_NCHWc.x86");
  CHECK(x86.args == args("1,8,9,9", "4,8,3,1", "[1,1],[1,0,1,0],[1,1],'NCHW','NCHW','float32'"));
  CHECK(
      trial_of(
          R"({"i": ["cuda", "topi_nn_dense", [], {}, ["dense", [1, 8, "float32"], [4, 8, "float32"], 0, "float32"], )"
          R"({"i": 3, "t": "direct", "e": [["tile_k", "sp", [-1, 8]]]}], "r": [[1], 0, 1, 1], "v": 0.1})")
          .workload == TvmWorkload{"cuda", "dense_small_batch.gpu", args("1,8", "4,8", "null,'float32'")});
  CHECK(
      trial_of(
          R"({"i": ["llvm", "mine", [8, "f"], {}, null, {"i": 3, "t": "", "e": []}], "r": [[1], 0, 1, 1], "v": 0.1})")
          .workload == TvmWorkload{"llvm", "mine", R"([8,"f"])"});
}

TEST_CASE("an old line with no known successor is not rewritten, and is still a workload of ours") {
  for (const std::string& line :
       {old_line("opencl -device=mali", "direct", direct_cuda_knobs),
        old_line("cuda", "direct", knobs_named({"tile_f"})), old_line("cuda", "int8", direct_cuda_knobs)}) {
    CHECK(in_version_2(line).empty());
    const TvmWorkload logged = trial_of(line).workload;
    CHECK(map_task(logged.task, logged.args).workload.shape ==
          "n=1,c=8,h=9,w=9,k=4,r=3,s=1,stride=1,pad=1x0x1x0,dilation=1,groups=1");
  }
}

TEST_CASE("TVM's tasks become our workloads") {
  const std::string plain = "[1,1],[0,0,0,0],[1,1]";
  const auto conv = [](const char* filter, const char* ending) {
    return concat("n=2,c=8,h=9,w=10,", filter, ",stride=1,pad=0,dilation=1,", ending);
  };
  const std::string usual = conv("k=12,r=3,s=2", "groups=1 nchw f32");
  const std::vector<std::array<std::string, 3>> cases{
      {"conv2d_nchw.cuda", args("2,8,9,10", "12,8,3,2", "1,'VALID',1,'float32'"), usual},
      {"conv2d_nchw_winograd.cuda", args("2,8,9,10", "12,8,3,2", "1,0,1"), usual},
      {"conv2d_nchw.cuda", args("2,8,9,10", "12,8,4,3", "[2,1],'SAME',[1,2],'float32'"),
       "n=2,c=8,h=9,w=10,k=12,r=4,s=3,stride=2x1,pad=2x2x1x2,dilation=1x2,groups=1 nchw f32"},
      {"conv2d_nchw.cuda", args("2,8,9,10", "12,8,3,2", "2,[0,1,2,3],1,'float32'"),
       "n=2,c=8,h=9,w=10,k=12,r=3,s=2,stride=2,pad=0x1x2x3,dilation=1,groups=1 nchw f32"},
      {"tutorial/conv2d_no_batching", "[2,9,10,12,8,3,2,[1,1],[0,0]]", usual},
      {"conv2d_nhwc_tensorcore.cuda", args("2,9,10,8", "3,2,8,12", plain + ",'float32'", "float16"),
       conv("k=12,r=3,s=2", "groups=1 nhwc f16 its y is float32")},
      {"conv2d_cudnn.cuda", args("2,9,10,8", "12,3,2,4", plain + ",2,'NHWC','float32'"),
       conv("k=12,r=3,s=2", "groups=2 nhwc f32")},
      {"conv2d_NCHWc.x86", args("2,2,9,10,4", "2,2,3,2,4,6", plain + ",'NCHW4c','NCHW6c','float32'"),
       usual + " its channels are blocked"},
      {"conv2d_NCHWc_int8.cuda", args("2,4,9,10,2", "3,4,3,2,4,2", plain + ",'NCHW2c','int32'", "int8"),
       conv("k=12,r=3,s=2", "groups=1 nchw int8 its channels are blocked")},
      {"conv2d_NCHWc_int8.x86",
       args("2,1,9,10,8", "2,1,3,2,2,6,4", plain + ",'NCHW8c','NCHW6c','int32'", "uint8"),
       conv("k=12,r=3,s=2", "groups=1 nchw int8 its x is uint8 its w is uint8 its channels are blocked")},
      {"group_conv2d_nchw.cuda", args("2,8,9,10", "12,2,3,2", plain + ",4,'float32'"),
       conv("k=12,r=3,s=2", "groups=4 nchw f32")},
      {"depthwise_conv2d_nchw.cuda", args("2,8,9,10", "8,2,3,2", plain + ",'float32'"),
       conv("k=16,r=3,s=2", "groups=8 nchw f32")},
      {"depthwise_conv2d_nhwc.arm_cpu", args("2,9,10,8", "3,2,8,1", plain + ",'float32'"),
       conv("k=8,r=3,s=2", "groups=8 nhwc f32")},
      {"dense_large_batch.gpu", args("4,8", "16,8", ""), "m=4,n=16,k=8,batch=1 f32"},
      {"dense_pack.x86", args("4,8", "2,8,16", R"(["TENSOR",[32],"float32"],'float32')"),
       "m=4,n=32,k=8,batch=1 f32 bias"},
      {"dense_int8.cuda", args("4,8", "16,8", "null,'int32'", "int8"), "m=4,n=16,k=8,batch=1 int8"},
      {"matmul_default.gpu", args("4,8", "8,16", "null,'float32',0,0"), "m=4,n=16,k=8,batch=1 f32"},
      {"tutorial/matmul", R"([4,8,16,"float32"])", "m=4,n=16,k=8,batch=1 f32"},
      {"batch_matmul.cuda", args("3,4,8", "3,16,8", "[3,4,16],'float32',0,1"), "m=4,n=16,k=8,batch=3 f32"},
      {"batch_matmul.x86", args("3,4,8", "1,8,16", "null,'float32',false,false"),
       "m=12,n=16,k=8,batch=1 f32"},
  };
  for (const auto& [task, given, expected] : cases) {
    CAPTURE(task, given);
    const auto [ours, differences] = map_task(task, given);
    std::vector<std::string> words{ours.shape, ours.layout, ours.dtype, ours.epilogue,
                                   join(differences, " ")};
    std::erase(words, "");
    CHECK(join(words, " ") == expected);
  }
}

TEST_CASE("a task that is none of ours says why") {
  const std::string convolution = args("1,8,9,9", "8,8,3,3", "1,0,1");
  const std::vector<std::array<std::string, 3>> cases{
      {"conv2d_transpose_nchw.cuda", convolution, "no such operator"},
      {"conv3d_ncdhw.cuda", convolution, "no such operator"},
      {"conv2d_hwcn.cuda", convolution, "layout"},
      {"conv2d_nchw_winograd_without_weight_transform.cuda", convolution, "transformed"},
      {"conv2d_nchw.cuda", args("1,8,9,9", "8,8,3,3", "1,0,1", "float64"), "float64"},
      {"conv2d_nchw.cuda", args("1,8,9,9", "8,4,3,3", "1,0,1"), "the groups"},
      {"conv2d_nchw.cuda", args("1,8,2,2", "8,8,3,3", "1,0,1"), "the output is empty"},
      {"conv2d_nchw.cuda", args("1,8,9,9", "8,8,3,3", "0,0,1"), "the stride"},
      {"conv2d_nchw.cuda", args("\"any\",8,9,9", "8,8,3,3", "1,0,1"), "the shape of x"},
      {"dense.x86", args("4,8", "16,9", ""), "inner sizes"},
      {"dense.x86", args("4,8", "1000000000,1000000000,1000000000", ""), "too large"},
      {"batch_matmul.cuda", args("3,8,4", "3,16,8", "null,'float32',1,1"), "transposed"},
      {"batch_matmul.cuda", args("1,4,8", "3,16,8", ""), "broadcast"},
  };
  for (const auto& [task, given, reason] : cases)
    CHECK_THROWS_WITH(map_task(task, given), ContainsSubstring(reason));
}

TEST_CASE("a line with any value replaced is read or refused, and nothing else") {
  const std::string line =
      GENERATE(MadeUpLine().text(), testing::line_of_a_long_run(0).text(),
               old_line("cuda", "direct", direct_cuda_knobs), old_line("vta", "direct", "[]"));
  int read = 0;
  int refused = 0;
  for (size_t start = 1; start < line.size(); ++start) {
    if (line[start - 1] != '[' && line[start - 1] != ' ') continue;
    // The value that starts here, if one does.
    size_t end = start;
    for (int depth = 0; end < line.size(); ++end) {
      depth += line[end] == '[' || line[end] == '{' ? 1 : line[end] == ']' || line[end] == '}' ? -1 : 0;
      if (depth < 0 || (depth == 0 && line[end] == ',')) break;
    }
    for (const char* value :
         {"null", "[]", "{}", "0", "-1", "\"\"", "NaN", "9223372036854775807", "[[\"x\"]]"}) {
      const std::string changed = line.substr(0, start) + value + line.substr(end);
      try {
        format_of(JsonLine(changed).root());
        const TvmWorkload logged = trial_of(changed).workload;
        ++read;
        if (const std::string modern = in_version_2(changed); !modern.empty())
          CHECK(trial_of(modern).workload == logged);
        map_task(logged.task, logged.args);
      } catch (const InputError&) {
        ++refused;
      }
    }
  }
  CHECK(read > 100);
  CHECK(refused > 100);
}

}  // namespace
}  // namespace tunerd::logs

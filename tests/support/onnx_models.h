#pragma once

// Small models for tests. Link tunerd_onnx_models.

#include <filesystem>
#include <string>

namespace tunerd::testing {

// Writes a model from ONNX's text syntax, and returns its path. Without a <header>, it uses operator set 20.
// A tensor that is declared with no values, as `<float[8,4,3,3] w>`, and that no node writes, becomes a
// weight of zeros.
std::string write_model(const std::filesystem::path& file, const std::string& text);

// Three tasks in four calls: conv2d with bias,relu (twice), conv2d with bias,add,relu, and dense with bias.
// Its Flatten and Softmax are not covered.
inline constexpr const char* small_network = R"(
  net (float[1,4,6,6] image) => (float[1,10] classes)
      <float[4,4,3,3] w, float[4] b, float[4,4,1,1] mix, float[10,144] fc, float[10] fc_bias> {
    [conv1] c1 = Conv<pads=[1,1,1,1]>(image, w, b)
    [relu1] r1 = Relu(c1)
    [conv2] c2 = Conv<pads=[1,1,1,1]>(r1, w, b)
    [relu2] r2 = Relu(c2)
    [conv3] c3 = Conv(r2, mix, b)
    [add] sum = Add(c3, r1)
    [relu3] r3 = Relu(sum)
    [flatten] row = Flatten(r3)
    [head] scores = Gemm<transB=1>(row, fc, fc_bias)
    [softmax] classes = Softmax(scores)
  })";

}  // namespace tunerd::testing

#include "tests/support/onnx_models.h"

#include <onnx/defs/parser.h>

#include <set>

#include "base/files.h"
#include "base/text.h"

namespace tunerd::testing {
namespace {

using onnx::TensorProto;

size_t element_size(int type) {
  switch (type) {
    case TensorProto::INT8:
    case TensorProto::UINT8:
      return 1;
    case TensorProto::FLOAT16:
    case TensorProto::BFLOAT16:
      return 2;
    case TensorProto::DOUBLE:
    case TensorProto::INT64:
      return 8;
    default:
      return 4;
  }
}

void add_weights(onnx::GraphProto& graph) {
  std::set<std::string> written;
  for (const auto& weight : graph.initializer()) written.insert(weight.name());
  for (const auto& node : graph.node()) written.insert(node.output().begin(), node.output().end());
  for (const auto& value : graph.value_info()) {
    if (written.contains(value.name())) continue;
    TensorProto& weight = *graph.add_initializer();
    weight.set_name(value.name());
    weight.set_data_type(value.type().tensor_type().elem_type());
    size_t bytes = element_size(weight.data_type());
    for (const auto& size : value.type().tensor_type().shape().dim()) {
      weight.add_dims(size.dim_value());
      bytes *= size.dim_value();
    }
    weight.set_raw_data(std::string(bytes, '\0'));
  }
}

}  // namespace

std::string write_model(const std::filesystem::path& file, const std::string& text) {
  const std::string whole =
      (trim(text).starts_with('<') ? ""
                                   : R"(<ir_version: 9, opset_import: ["" : 20, "com.microsoft" : 1]>)") +
      text;
  onnx::ModelProto model;
  const auto status = onnx::OnnxParser::Parse(model, whole.c_str());
  if (!status.IsOK()) throw std::invalid_argument(status.ErrorMessage());
  add_weights(*model.mutable_graph());
  write_file(file, model.SerializeAsString());
  return file;
}

}  // namespace tunerd::testing

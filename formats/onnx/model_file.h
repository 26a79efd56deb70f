#pragma once

#include <onnx/onnx_pb.h>

#include <filesystem>
#include <set>

#include "base/error.h"
#include "formats/onnx/graph.h"

namespace tunerd::models {

// An ONNX file, with its local functions inlined and its nodes in an order in which they can run.
// Everything here throws InputError.
class ModelFile {
 public:
  explicit ModelFile(const std::filesystem::path& path);

  onnx::ModelProto& model() { return model_; }
  // Of a tensor that is small enough to be a size, a scale or a zero point. Weights are never read.
  std::optional<Numbers> values_of(const onnx::TensorProto& tensor);
  // Files of weights that were not there, and not needed.
  const std::set<std::string>& missing_files() const { return missing_files_; }
  InputError refusal(const std::string& reason) const;

 private:
  void parse();
  void inline_functions();
  void sort_nodes();
  std::filesystem::path external_path(const std::string& location) const;
  std::optional<std::string> external_bytes(const onnx::TensorProto& tensor, size_t count, bool needed);

  std::filesystem::path path_;
  onnx::ModelProto model_;
  std::set<std::string> missing_files_;
};

Element element_of(int onnx_type);
// Nothing if a size is negative, or their product too large to compute with.
std::optional<int64_t> checked_count(const Extents& shape);
std::vector<const onnx::GraphProto*> subgraphs_of(const onnx::NodeProto& node);
// What a node's subgraphs read from outside.
std::set<std::string> captured_by(const onnx::NodeProto& node);

}  // namespace tunerd::models

#pragma once

// A model with its sizes settled, in types that need no ONNX header.

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "schedules/operator.h"

namespace tunerd::models {

enum class Element { other, f32, f16, bf16, f64, boolean, int8, uint8, int32, int64 };

// Exact for every int64 and every double.
using Number = long double;
using Numbers = std::vector<Number>;
// Saturates.
int64_t whole(Number number);

using TensorId = size_t;
inline constexpr TensorId absent = 0;  // An optional input that is left out.

struct Tensor {
  Element type = Element::other;
  std::optional<Extents> shape;
  std::string why_no_shape;
  bool constant = false;          // The same in every run.
  std::optional<Numbers> values;  // Of a small constant.
  bool is_output = false;

  bool operator==(const Tensor&) const = default;
};

struct Attribute {
  Numbers numbers;
  std::string text;

  bool operator==(const Attribute&) const = default;
};

// What a program must do around a kernel so that the two compute what the model does.
enum class Duty { fold, pack, transpose, expand, rescale, zero_point, shift };

// One call of a kernel.
struct Call {
  enum class Fuses { anything, relu, nothing };

  bool has(Step step) const;
  bool operator==(const Call&) const = default;

  std::string task;
  std::string shape;
  DType dtype = DType::f32;
  std::vector<Step> epilogue;
  std::optional<size_t> channel_axis;  // Of the node's output.
  bool constant_weights = false;
  bool constant_bias = true;  // Also where there is none.
  Fuses fuses = Fuses::anything;
  std::set<Duty> duties;
};

struct Origin {
  std::string name;
  std::string op;

  bool operator==(const Origin&) const = default;
};

struct Node {
  TensorId input(size_t index) const { return index < inputs.size() ? inputs[index] : absent; }
  Extents integers(const std::string& attribute, Extents fallback = {}) const;
  Number number(const std::string& attribute, Number fallback) const;
  int64_t integer(const std::string& attribute, int64_t fallback) const;
  std::string text(const std::string& attribute) const;
  const std::string& name() const { return origins.front().name; }
  bool operator==(const Node&) const = default;

  std::string op;               // With its domain, unless that is ONNX's own: com.microsoft.QGemm.
  std::vector<Origin> origins;  // The file's nodes that this one stands for.
  std::vector<TensorId> inputs;
  std::vector<TensorId> also_reads;  // Through its subgraphs, or through what has been fused into it.
  std::vector<TensorId> outputs;     // Never empty.
  std::map<std::string, Attribute> attributes;
  bool faulty = false;  // Its inputs or attributes are not what its operator takes.
  std::optional<Call> call;
  std::string reason;  // Why it is no call.
};

struct Graph {
  const Tensor& operator[](TensorId id) const { return tensors[id]; }
  bool operator==(const Graph&) const = default;

  std::vector<Tensor> tensors{1};
  std::vector<Node> nodes;  // Each comes after those whose outputs it reads.
  std::vector<std::string> notes;
};

// Who writes and reads each tensor, at the time when it is made.
class Wiring {
 public:
  explicit Wiring(Graph& graph);

  // Null for an input or a weight.
  Node* producer(TensorId id) const { return producers_[id]; }
  // Null unless it is that operator, and sound.
  Node* producer(TensorId id, std::string_view op) const;
  // Null unless the tensor is read exactly once, and is no output of the model.
  Node* only_reader(TensorId id) const { return reads_[id] == 1 ? readers_[id] : nullptr; }

 private:
  std::vector<Node*> producers_;
  std::vector<Node*> readers_;
  std::vector<size_t> reads_;
};

// Adds the origins of `part` to those of `heir`, and leaves it for drop_absorbed.
void absorb(Node& heir, Node& part);
void drop_absorbed(Graph& graph);

// As 1x3x224x224.
std::string shape_text(const Extents& shape);

}  // namespace tunerd::models

#include "formats/onnx/graph.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/text.h"

namespace tunerd::models {

int64_t whole(Number number) {
  using Limits = std::numeric_limits<int64_t>;
  return std::isnan(number) ? 0
                            : static_cast<int64_t>(std::clamp<Number>(number, Limits::min(), Limits::max()));
}

bool Call::has(Step step) const {
  return std::ranges::find(epilogue, step) != epilogue.end();
}

Extents Node::integers(const std::string& attribute, Extents fallback) const {
  const auto found = attributes.find(attribute);
  if (found == attributes.end()) return fallback;
  Extents all;
  for (const Number each : found->second.numbers) all.push_back(whole(each));
  return all;
}

Number Node::number(const std::string& attribute, Number fallback) const {
  const auto found = attributes.find(attribute);
  return found == attributes.end() || found->second.numbers.empty() ? fallback : found->second.numbers[0];
}

int64_t Node::integer(const std::string& attribute, int64_t fallback) const {
  return whole(number(attribute, fallback));
}

std::string Node::text(const std::string& attribute) const {
  const auto found = attributes.find(attribute);
  return found == attributes.end() ? "" : found->second.text;
}

Wiring::Wiring(Graph& graph)
    : producers_(graph.tensors.size()), readers_(graph.tensors.size()), reads_(graph.tensors.size()) {
  for (TensorId id = 0; id < graph.tensors.size(); ++id) reads_[id] = graph[id].is_output ? 1 : 0;
  for (Node& node : graph.nodes) {
    for (const auto* read : {&node.inputs, &node.also_reads}) {
      for (const TensorId id : *read) {
        readers_[id] = &node;
        ++reads_[id];
      }
    }
    for (const TensorId id : node.outputs) producers_[id] = &node;
  }
  producers_[absent] = readers_[absent] = nullptr;
}

Node* Wiring::producer(TensorId id, std::string_view op) const {
  Node* node = producers_[id];
  return node != nullptr && node->op == op && !node->faulty ? node : nullptr;
}

void absorb(Node& heir, Node& part) {
  heir.origins.insert(heir.origins.end(), part.origins.begin(), part.origins.end());
  part.origins.clear();
}

void drop_absorbed(Graph& graph) {
  std::erase_if(graph.nodes, [](const Node& node) { return node.origins.empty(); });
}

std::string shape_text(const Extents& shape) {
  return shape.empty() ? "a scalar" : join(shape, "x");
}

}  // namespace tunerd::models

#include "formats/onnx/folding.h"

#include <algorithm>
#include <cmath>
#include <stdexcept>

namespace tunerd::models {
namespace {

// Elements are reached with at(), so that an ill-formed node only leaves its values unknown.
using Formula = Number (*)(const Numbers&);

const std::map<std::string, Formula> formulas{
    {"Abs", [](const Numbers& v) { return std::abs(v.at(0)); }},
    {"Add", [](const Numbers& v) { return v.at(0) + v.at(1); }},
    {"And", [](const Numbers& v) -> Number { return v.at(0) != 0 && v.at(1) != 0; }},
    {"Ceil", [](const Numbers& v) { return std::ceil(v.at(0)); }},
    {"Div", [](const Numbers& v) { return v.at(0) / v.at(1); }},
    {"Equal", [](const Numbers& v) -> Number { return v.at(0) == v.at(1); }},
    {"Floor", [](const Numbers& v) { return std::floor(v.at(0)); }},
    {"Greater", [](const Numbers& v) -> Number { return v.at(0) > v.at(1); }},
    {"GreaterOrEqual", [](const Numbers& v) -> Number { return v.at(0) >= v.at(1); }},
    {"Less", [](const Numbers& v) -> Number { return v.at(0) < v.at(1); }},
    {"LessOrEqual", [](const Numbers& v) -> Number { return v.at(0) <= v.at(1); }},
    {"Max", [](const Numbers& v) { return std::ranges::max(v); }},
    {"Min", [](const Numbers& v) { return std::ranges::min(v); }},
    {"Mod", [](const Numbers& v) { return v.at(0) - std::floor(v.at(0) / v.at(1)) * v.at(1); }},
    {"Mul", [](const Numbers& v) { return v.at(0) * v.at(1); }},
    {"Neg", [](const Numbers& v) { return -v.at(0); }},
    {"Not", [](const Numbers& v) -> Number { return v.at(0) == 0; }},
    {"Or", [](const Numbers& v) -> Number { return v.at(0) != 0 || v.at(1) != 0; }},
    {"Pow", [](const Numbers& v) { return std::pow(v.at(0), v.at(1)); }},
    {"Reciprocal", [](const Numbers& v) { return 1 / v.at(0); }},
    {"Sqrt", [](const Numbers& v) { return std::sqrt(v.at(0)); }},
    {"Sub", [](const Numbers& v) { return v.at(0) - v.at(1); }},
    {"Where", [](const Numbers& v) { return v.at(0) != 0 ? v.at(1) : v.at(2); }},
};

const std::set<std::string> copies{"Cast", "CastLike", "Flatten", "Reshape", "Squeeze", "Unsqueeze"};

// The position is aligned at the last axis, and broadcast.
Number element_at(const Tensor& tensor, const Extents& position) {
  const Extents& shape = *tensor.shape;
  int64_t index = 0;
  for (size_t axis = 0; axis < shape.size(); ++axis)
    index = index * shape[axis] + (shape[axis] == 1 ? 0 : position.at(position.size() - shape.size() + axis));
  return tensor.values->at(index);
}

void step_on(Extents& position, const Extents& shape) {
  for (size_t axis = shape.size(); axis-- > 0;) {
    if (++position[axis] < shape[axis]) return;
    position[axis] = 0;
  }
}

// Negative ones count from the end.
int64_t wrapped(int64_t index, int64_t count) {
  return index < 0 ? index + count : index;
}

Extents slice_source(const Graph& graph, const Node& node, Extents position) {
  // Before version 10 these were attributes.
  const auto list = [&](size_t input, const char* attribute) {
    Extents all = node.integers(attribute);
    for (const Number each : graph[node.input(input)].values.value_or(Numbers{})) all.push_back(whole(each));
    return all;
  };
  const Extents starts = list(1, "starts");
  const Extents axes = list(3, "axes");
  const Extents steps = list(4, "steps");
  const Extents& shape = *graph[node.input(0)].shape;
  for (size_t i = 0; i < starts.size(); ++i) {
    const int64_t axis = axes.empty() ? static_cast<int64_t>(i) : wrapped(axes.at(i), std::ssize(shape));
    const int64_t start =
        std::max<int64_t>(0, std::min(wrapped(starts[i], shape.at(axis)), shape.at(axis) - 1));
    position.at(axis) = start + position.at(axis) * (steps.empty() ? 1 : steps.at(i));
  }
  return position;
}

Extents transpose_source(const Node& node, const Extents& position) {
  const Extents order = node.integers("perm");
  Extents source(position.rbegin(), position.rend());
  for (size_t axis = 0; axis < order.size(); ++axis) source.at(order[axis]) = position.at(axis);
  return source;
}

std::optional<Number> element_of(const Graph& graph, const Node& node, size_t output, Extents position,
                                 size_t index) {
  const Tensor& first = graph[node.input(0)];
  if (node.op == "ConstantOfShape") return node.number("value", 0);
  if (!first.values) return std::nullopt;
  if (copies.contains(node.op)) return first.values->at(index);
  if (node.op == "Expand") return element_at(first, position);
  if (node.op == "Slice") return element_at(first, slice_source(graph, node, position));
  if (node.op == "Transpose") return element_at(first, transpose_source(node, position));
  if (node.op == "Range") return first.values->at(0) + graph[node.input(2)].values.value().at(0) * index;
  if (node.op == "ReduceProd" && element_count(*graph[node.outputs[0]].shape) == 1)
    return std::accumulate(first.values->begin(), first.values->end(), Number{1}, std::multiplies<>());
  if (node.op == "Concat" || node.op == "Split") {
    const int64_t axis = wrapped(node.integer("axis", 0), std::ssize(position));
    if (node.op == "Split") {
      for (size_t i = 0; i < output; ++i) position.at(axis) += graph[node.outputs[i]].shape.value().at(axis);
      return element_at(first, position);
    }
    for (const TensorId id : node.inputs) {
      const int64_t size = graph[id].shape.value().at(axis);
      if (position.at(axis) < size) return element_at(graph[id], position);
      position.at(axis) -= size;
    }
  }
  const auto formula = formulas.find(node.op);
  if (formula == formulas.end()) return std::nullopt;
  Numbers operands;
  for (const TensorId id : node.inputs)
    operands.push_back(graph[id].values ? element_at(graph[id], position) : NAN);
  return node.integer("fmod", 0) != 0 ? std::fmod(operands.at(0), operands.at(1)) : formula->second(operands);
}

// As that type holds it; nothing if it would overflow.
std::optional<Number> stored(Number value, Element type) {
  const auto within = [&](Number least, Number limit) {
    return value > least - 1 && value < limit ? std::optional(std::trunc(value)) : std::nullopt;
  };
  if (!std::isfinite(value)) return std::nullopt;
  switch (type) {
    case Element::f32:
      return static_cast<float>(value);
    case Element::f16:
      return f16_value(f16_bits(static_cast<double>(value)));
    case Element::bf16:
      return bf16_value(bf16_bits(static_cast<double>(value)));
    case Element::f64:
      return static_cast<double>(value);
    case Element::boolean:
      return value != 0;
    case Element::int8:
      return within(-128, 128);
    case Element::uint8:
      return within(0, 256);
    case Element::int32:
      return within(-0x1p31L, 0x1p31L);
    case Element::int64:
      return within(-0x1p63L, 0x1p63L);
    case Element::other:
      break;
  }
  return std::nullopt;
}

}  // namespace

std::optional<Numbers> fold(const Graph& graph, const Node& node, size_t output) {
  const Tensor& result = graph[node.outputs[output]];
  if (node.op == "Constant" && node.attributes.size() == 1) return node.attributes.begin()->second.numbers;
  if (const auto& sizes = graph[node.input(0)].shape; node.op == "Size" && sizes)
    return Numbers(1, element_count(*sizes));
  if (!result.shape || element_count(*result.shape) > most_folded) return std::nullopt;
  const size_t operands = node.op == "CastLike" ? 1 : node.inputs.size();
  for (size_t i = 0; i < operands; ++i) {
    if (node.inputs[i] != absent && !graph[node.inputs[i]].values) return std::nullopt;
  }
  const Extents& shape = *result.shape;
  Numbers values;
  Extents position(shape.size());
  try {
    while (std::ssize(values) < element_count(shape)) {
      const auto exact = element_of(graph, node, output, position, values.size());
      const auto value = exact ? stored(*exact, result.type) : std::nullopt;
      if (!value) return std::nullopt;
      values.push_back(*value);
      step_on(position, shape);
    }
  } catch (const std::out_of_range&) {
    return std::nullopt;
  } catch (const std::bad_optional_access&) {
    return std::nullopt;
  }
  return values;
}

}  // namespace tunerd::models

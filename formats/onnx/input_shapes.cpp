#include "formats/onnx/input_shapes.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "schedules/shape_text.h"

namespace tunerd::models {
namespace {

constexpr size_t most_listed = 12;

struct Given {
  std::string name;
  std::string sizes;

  InputError refusal(const std::string& reason) const {
    return InputError{concat("--input-shape ", name, name.empty() ? "" : "=", sizes, ": ", reason)};
  }
};

// NAME=SIZES, several of those with commas or spaces between, NAME:SIZES, or SIZES alone.
std::vector<Given> split_flag(const std::string& flag) {
  std::vector<std::string> pieces = split(flag, "=");
  if (pieces.size() == 1) {
    const size_t colon = pieces[0].rfind(':');
    if (colon == std::string::npos) return {{"", pieces[0]}};
    return {{std::string(trim(pieces[0].substr(0, colon))), pieces[0].substr(colon + 1)}};
  }
  std::vector<Given> all;
  for (size_t i = 1; i < pieces.size(); ++i) {
    const size_t end = i + 1 < pieces.size() ? pieces[i].find_last_of(",; ") : std::string::npos;
    all.push_back({pieces[i - 1], pieces[i].substr(0, end)});
    pieces[i].erase(0, end + 1);
  }
  return all;
}

Extents parse_sizes(const Given& given) {
  std::string text = normalized(given.sizes);
  constexpr std::string_view times = "×";
  for (size_t at = 0; (at = text.find(times, at)) != std::string::npos;) text.replace(at, times.size(), "x");
  text.erase(text.find_last_not_of(")],; ") + 1);
  text.erase(0, text.find_first_not_of("(["));
  Extents shape;
  double elements = 1;
  for (const std::string& word : split(text, text.find_first_of("x,*") == std::string::npos ? " " : "x,*")) {
    const auto size = parse_integer(word);
    if (!size || *size < 0 || *size > ShapeText::largest_extent)
      throw given.refusal(concat("'", word, "' is no size; expected NAME=1x3x224x224"));
    shape.push_back(*size);
    elements *= static_cast<double>(std::max<int64_t>(*size, 1));
  }
  if (elements > static_cast<double>(ShapeText::largest_tensor))
    throw given.refusal("a tensor may have 2^40 elements at most");
  return shape;
}

std::string pattern_of(const DeclaredInput& input) {
  if (!input.sizes) return "SIZES";
  std::vector<std::string> words;
  for (const DeclaredSize& size : *input.sizes)
    words.push_back(size.fixed ? concat(*size.fixed)
                               : concat('<', size.symbol.empty() ? "size" : size.symbol, '>'));
  return words.empty() ? "a scalar" : join(words, "x");
}

bool is_open(const DeclaredInput& input) {
  return input.is_read && !(input.sizes && InputShapes{}.resolve(*input.sizes));
}

const DeclaredInput& input_named(const std::vector<DeclaredInput>& inputs, const Given& given) {
  std::vector<const DeclaredInput*> alike;
  std::vector<std::string> names;
  for (const DeclaredInput& input : inputs) {
    if (input.name == given.name) return input;
    if (given.name.empty() ? inputs.size() == 1 || is_open(input)
                           : normalized(input.name) == normalized(given.name))
      alike.push_back(&input);
    if (names.size() <= most_listed) names.push_back(names.size() < most_listed ? input.name : "...");
  }
  if (alike.size() == 1) return *alike[0];
  throw given.refusal(concat(given.name.empty() ? "expected NAME=1x3x224x224" : "the model has no such input",
                             "; its inputs are ", join(names, ", ")));
}

void bind(const DeclaredInput& input, const Given& given, InputShapes& settled) {
  const Extents shape = parse_sizes(given);
  if (settled.of_input.emplace(input.name, shape).first->second != shape)
    throw given.refusal(concat(input.name, " has been given another shape already"));
  if (!input.sizes) return;
  const std::string declared = concat("the model declares ", input.name, " as ", pattern_of(input));
  if (input.sizes->size() != shape.size()) throw given.refusal(declared);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const auto& [fixed, symbol] = (*input.sizes)[axis];
    // Its other nodes may have that size built in.
    if (fixed && *fixed != shape[axis])
      throw given.refusal(declared + "; to change a fixed size, export the model again");
    if (symbol.empty()) continue;
    const int64_t bound = settled.of_symbol.emplace(symbol, shape[axis]).first->second;
    if (bound != shape[axis])
      throw given.refusal(
          concat(declared, ", and ", symbol, " cannot be both ", bound, " and ", shape[axis]));
  }
}

}  // namespace

std::optional<Extents> InputShapes::resolve(const std::vector<DeclaredSize>& sizes) const {
  Extents shape;
  for (const auto& [fixed, symbol] : sizes) {
    if (!fixed && !of_symbol.contains(symbol)) return std::nullopt;
    shape.push_back(fixed ? *fixed : of_symbol.at(symbol));
  }
  return shape;
}

InputShapes settle_inputs(const std::vector<DeclaredInput>& inputs, const std::vector<std::string>& flags) {
  InputShapes settled;
  for (const std::string& flag : flags) {
    for (const Given& given : split_flag(flag)) bind(input_named(inputs, given), given, settled);
  }
  std::vector<std::string> missing;
  for (const DeclaredInput& input : inputs) {
    if (settled.of_input.contains(input.name)) continue;
    if (const auto shape = input.sizes ? settled.resolve(*input.sizes) : std::nullopt) {
      settled.of_input[input.name] = *shape;
    } else if (input.is_read && missing.size() <= most_listed) {
      missing.push_back(missing.size() < most_listed
                            ? concat("--input-shape ", input.name, '=', pattern_of(input))
                            : "...");
    }
  }
  if (!missing.empty())
    throw InputError("the model leaves sizes of its inputs open; give them as " + join(missing, " "));
  return settled;
}

}  // namespace tunerd::models

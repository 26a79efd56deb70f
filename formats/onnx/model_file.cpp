#include "formats/onnx/model_file.h"

#include <onnx/inliner/inliner.h>

#include <array>
#include <fstream>
#include <queue>
#include <unordered_map>

#include "base/bytes.h"
#include "base/text.h"
#include "formats/file_kind.h"
#include "formats/onnx/rehearsal.h"

namespace tunerd::models {
namespace {

namespace fs = std::filesystem;
using onnx::TensorProto;
using Nodes = google::protobuf::RepeatedPtrField<onnx::NodeProto>;

constexpr uintmax_t largest_file = (uintmax_t{1} << 31) - 1;  // Protobuf's limit.
constexpr int64_t most_nodes = 1'000'000;
constexpr int deepest_call = 100;
constexpr int64_t longest_list = 1 << 20;  // A zero point for each channel.
constexpr int64_t largest_table = 64;      // A pad for each side of each axis.
constexpr int64_t most_real_factors = 8;   // A scale for each axis.

// Counts the nodes that inlining would make, which can be exponentially many.
class NodeCounter {
 public:
  explicit NodeCounter(const onnx::ModelProto& model) {
    for (const auto& function : model.functions())
      functions_[{function.domain(), function.name(), function.overload()}].body = &function.node();
  }

  // Stops once it is past the limit, as it is if a function calls itself.
  int64_t count(const Nodes& nodes, int depth = 0) {
    int64_t total = depth > deepest_call ? most_nodes + 1 : 0;
    for (const onnx::NodeProto& node : nodes) {
      if (++total > most_nodes) break;
      for (const auto* subgraph : subgraphs_of(node)) total += count(subgraph->node(), depth + 1);
      const auto called = functions_.find({node.domain(), node.op_type(), node.overload()});
      if (called == functions_.end() || total > most_nodes) continue;
      Function& function = called->second;
      if (!function.size) {
        function.size = most_nodes + 1;
        function.size = count(*function.body, depth + 1);
      }
      total += *function.size;
    }
    return total;
  }

 private:
  struct Function {
    const Nodes* body = nullptr;
    std::optional<int64_t> size;
  };
  std::map<std::array<std::string, 3>, Function> functions_;
};

template <typename Stored>
Numbers from_bytes(const std::string& bytes) {
  Numbers values;
  for (size_t at = 0; at + sizeof(Stored) <= bytes.size(); at += sizeof(Stored))
    values.push_back(read_as<Stored>(&bytes[at]));
  return values;
}

struct Encoding {
  Element element;
  size_t size;
  Numbers (*decode)(const std::string&);
};

template <typename Stored>
constexpr Encoding stored_as(Element element) {
  return {element, sizeof(Stored), from_bytes<Stored>};
}

const std::map<int, Encoding> encodings{
    {TensorProto::FLOAT, stored_as<float>(Element::f32)},
    {TensorProto::FLOAT16, stored_as<uint16_t>(Element::f16)},
    {TensorProto::BFLOAT16, stored_as<uint16_t>(Element::bf16)},
    {TensorProto::DOUBLE, stored_as<double>(Element::f64)},
    {TensorProto::BOOL, stored_as<uint8_t>(Element::boolean)},
    {TensorProto::INT8, stored_as<int8_t>(Element::int8)},
    {TensorProto::UINT8, stored_as<uint8_t>(Element::uint8)},
    {TensorProto::INT32, stored_as<int32_t>(Element::int32)},
    {TensorProto::INT64, stored_as<int64_t>(Element::int64)},
    {TensorProto::UINT32, stored_as<uint32_t>(Element::other)},
    {TensorProto::UINT64, stored_as<uint64_t>(Element::other)},
};

Numbers from_fields(const TensorProto& tensor) {
  const auto all = [](const auto& field) { return Numbers(field.begin(), field.end()); };
  switch (tensor.data_type()) {
    case TensorProto::FLOAT:
      return all(tensor.float_data());
    case TensorProto::DOUBLE:
      return all(tensor.double_data());
    case TensorProto::INT64:
      return all(tensor.int64_data());
    case TensorProto::UINT32:
    case TensorProto::UINT64:
      return all(tensor.uint64_data());
    default:
      return all(tensor.int32_data());
  }
}

bool is_inside(const fs::path& file, const fs::path& folder) {
  const fs::path relative = file.lexically_relative(folder);
  return !relative.empty() && *relative.begin() != "..";
}

std::string what_it_looks_like(const fs::path& path) {
  if (const std::string_view kind = kind_of_file(path); !kind.empty()) return is_not("an ONNX model", kind);
  // onnx.save chooses a text format by these.
  const std::set<std::string> texts{".json",  ".onnxjson", ".onnxtext",  ".onnxtxt",
                                    ".pbtxt", ".prototxt", ".textproto", ".txtpb"};
  if (texts.contains(normalized(path.extension().string())))
    return "only ONNX's binary format is read; load the model and save it under a name that ends in .onnx";
  return "it is not an ONNX model, or it is cut short";
}

}  // namespace

ModelFile::ModelFile(const fs::path& path) : path_(path) {
  parse();
  inline_functions();
  sort_nodes();
}

InputError ModelFile::refusal(const std::string& reason) const {
  return InputError{concat("--model ", path_.string(), ": ", reason)};
}

void ModelFile::parse() {
  std::ifstream file(path_, std::ios::binary);
  if (!file) throw refusal(std::generic_category().message(errno));
  if (fs::is_directory(path_)) throw refusal("it is a folder");
  if (fs::is_regular_file(path_) && fs::file_size(path_) > largest_file)
    throw refusal("an ONNX file has less than 2 GiB; save the model with external weights");
  if (file.peek() == std::ifstream::traits_type::eof()) throw refusal("the file is empty");
  // The operator sets come after the graph, and have been required since version 3.
  if (!model_.ParseFromIstream(&file) || !model_.has_graph() || model_.ir_version() < 1 ||
      (model_.ir_version() >= 3 && model_.opset_import().empty())) {
    throw refusal(what_it_looks_like(path_));
  }
  if (model_.opset_import().empty()) model_.add_opset_import()->set_version(1);
}

void ModelFile::inline_functions() {
  if (NodeCounter(model_).count(model_.graph().node()) > most_nodes)
    throw refusal(concat("it has more than ", most_nodes, " nodes, or a function that calls itself"));
  if (model_.functions().empty()) return;
  const auto inline_all = [&] {
    const LibraryCall call(0);
    onnx::inliner::InlineLocalFunctions(model_);
  };
  if (rehearse(inline_all)) throw refusal("its functions cannot be inlined: ONNX's library crashes on them");
  try {
    inline_all();
  } catch (const std::exception& error) {
    throw refusal(concat("its functions cannot be inlined: ", error.what()));
  }
}

// The format asks for this order, but tools that edit graphs neglect it. A sorted graph stays as it is.
void ModelFile::sort_nodes() {
  Nodes& nodes = *model_.mutable_graph()->mutable_node();
  std::unordered_map<std::string, int> producers;
  for (int i = 0; i < nodes.size(); ++i) {
    for (const std::string& name : nodes[i].output()) {
      if (!name.empty() && !producers.emplace(name, i).second)
        throw refusal(concat("two nodes write ", name));
    }
  }
  std::vector<std::vector<int>> readers(nodes.size());
  std::vector<int> awaited(nodes.size());
  std::priority_queue<int, std::vector<int>, std::greater<>> ready;
  for (int i = 0; i < nodes.size(); ++i) {
    std::set<std::string> read = captured_by(nodes[i]);
    read.insert(nodes[i].input().begin(), nodes[i].input().end());
    for (const std::string& name : read) {
      const auto producer = producers.find(name);
      if (producer == producers.end()) continue;
      readers[producer->second].push_back(i);
      ++awaited[i];
    }
    if (awaited[i] == 0) ready.push(i);
  }
  Nodes sorted;
  while (!ready.empty()) {
    const int next = ready.top();
    ready.pop();
    sorted.Add(std::move(nodes[next]));
    for (const int reader : readers[next]) {
      if (--awaited[reader] == 0) ready.push(reader);
    }
  }
  if (sorted.size() != nodes.size()) throw refusal("its nodes form a cycle");
  nodes.Swap(&sorted);
}

fs::path ModelFile::external_path(const std::string& location) const {
  const fs::path folder = fs::absolute(path_).parent_path();
  std::error_code error;
  fs::path file = fs::weakly_canonical(folder / location, error);
  if (error) throw refusal(concat("its weights in '", location, "': ", error.message()));
  // Download caches link a model and its weights into another folder, side by side.
  if (fs::path(location).is_absolute() || !(is_inside(file, fs::weakly_canonical(folder)) ||
                                            is_inside(file, fs::weakly_canonical(path_).parent_path()))) {
    throw refusal(concat("its weights in '", location, "' are not inside the model's folder"));
  }
  return file;
}

std::optional<std::string> ModelFile::external_bytes(const TensorProto& tensor, size_t count, bool needed) {
  std::map<std::string, std::string> fields{{"offset", "0"}, {"length", "0"}};
  for (const auto& entry : tensor.external_data()) fields[entry.key()] = entry.value();
  const std::string& location = fields["location"];
  const fs::path file = external_path(location);
  if (!fs::is_regular_file(file)) {
    if (needed) throw refusal(concat("the file '", location, "' is missing, and it holds ", tensor.name()));
    missing_files_.insert(location);
    return std::nullopt;
  }
  const int64_t offset = parse_integer(fields["offset"]).value_or(-1);
  const int64_t length = std::max<int64_t>(parse_integer(fields["length"]).value_or(0), count);
  std::string bytes(count, '\0');
  if (offset < 0 || length > static_cast<int64_t>(fs::file_size(file)) - offset)
    throw refusal(concat("the file '", location, "' ends before ", tensor.name(), " does"));
  if (count > 0 && !std::ifstream(file, std::ios::binary).seekg(offset).read(bytes.data(), std::ssize(bytes)))
    throw refusal(concat("the file '", location, "' cannot be read"));
  return bytes;
}

std::optional<Numbers> ModelFile::values_of(const TensorProto& tensor) {
  const auto encoding = encodings.find(tensor.data_type());
  const auto count = checked_count({tensor.dims().begin(), tensor.dims().end()});
  const bool wanted = encoding != encodings.end() && count &&
                      *count <= (tensor.dims_size() <= 1 ? longest_list : largest_table);
  const Element element = element_of(tensor.data_type());
  std::optional<std::string> external;
  if (tensor.data_location() == TensorProto::EXTERNAL) {
    const bool decides_tasks = wanted && (*count <= most_real_factors || element == Element::int64 ||
                                          element == Element::int8 || element == Element::uint8);
    external = external_bytes(tensor, wanted ? *count * encoding->second.size : 0, decides_tasks);
    if (!external) return std::nullopt;
  }
  if (!wanted) return std::nullopt;
  Numbers values = external || tensor.has_raw_data()
                       ? encoding->second.decode(external ? *external : tensor.raw_data())
                       : from_fields(tensor);
  if (std::ssize(values) != *count) return std::nullopt;
  if (element == Element::f16 || element == Element::bf16) {
    for (Number& value : values) value = (element == Element::f16 ? f16_value : bf16_value)(whole(value));
  }
  return values;
}

Element element_of(int onnx_type) {
  const auto found = encodings.find(onnx_type);
  return found == encodings.end() ? Element::other : found->second.element;
}

std::optional<int64_t> checked_count(const Extents& shape) {
  int64_t bound = 1;
  for (const int64_t size : shape) {
    if (size < 0 || __builtin_mul_overflow(bound, std::max<int64_t>(size, 1), &bound)) return std::nullopt;
  }
  return bound < int64_t{1} << 60 ? std::optional(element_count(shape)) : std::nullopt;
}

std::vector<const onnx::GraphProto*> subgraphs_of(const onnx::NodeProto& node) {
  std::vector<const onnx::GraphProto*> all;
  for (const auto& attribute : node.attribute()) {
    if (attribute.has_g()) all.push_back(&attribute.g());
    for (const auto& graph : attribute.graphs()) all.push_back(&graph);
  }
  return all;
}

std::set<std::string> captured_by(const onnx::NodeProto& node) {
  std::set<std::string> captured;
  for (const auto* subgraph : subgraphs_of(node)) {
    std::set<std::string> read;
    for (const auto& output : subgraph->output()) read.insert(output.name());
    for (const auto& inner : subgraph->node()) {
      read.insert(inner.input().begin(), inner.input().end());
      read.merge(captured_by(inner));
    }
    for (const auto& input : subgraph->input()) read.erase(input.name());
    for (const auto& weight : subgraph->initializer()) read.erase(weight.name());
    for (const auto& inner : subgraph->node()) {
      for (const std::string& name : inner.output()) read.erase(name);
    }
    captured.merge(read);
  }
  captured.erase("");
  return captured;
}

}  // namespace tunerd::models

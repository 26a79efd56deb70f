#pragma once

#include <filesystem>

#include "formats/onnx/graph.h"

namespace tunerd::models {

// Gives each tensor its shape, or the reason why it has none. Readers of an Identity read its input instead.
// Throws InputError for the file and for --input-shape, but for no single node.
Graph read_graph(const std::filesystem::path& file, const std::vector<std::string>& input_shapes);

}  // namespace tunerd::models

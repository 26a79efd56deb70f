#pragma once

#include "formats/onnx/graph.h"

namespace tunerd::models {

// Replaces each 0.5 x (1 + erf(x / sqrt 2)) by one Gelu.
void recognize_gelu(Graph& graph);

// Moves what follows each call into its epilogue, by the rules of docs/models.md.
void fuse(Graph& graph);

}  // namespace tunerd::models

#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "schedules/operator.h"

namespace tunerd::models {

struct DeclaredSize {
  std::optional<int64_t> fixed;
  std::string symbol;  // May be empty.
};

struct DeclaredInput {
  std::string name;
  std::optional<std::vector<DeclaredSize>> sizes;
  bool is_read = true;
};

struct InputShapes {
  // Nothing, unless every size is fixed or has a known symbol.
  std::optional<Extents> resolve(const std::vector<DeclaredSize>& sizes) const;

  std::map<std::string, Extents> of_input;
  std::map<std::string, int64_t> of_symbol;
};

// Settles every input that is read, from the values of --input-shape. Throws InputError.
InputShapes settle_inputs(const std::vector<DeclaredInput>& inputs, const std::vector<std::string>& flags);

}  // namespace tunerd::models

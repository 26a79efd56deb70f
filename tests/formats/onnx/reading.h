#pragma once

#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include "base/files.h"
#include "base/text.h"
#include "formats/onnx/tasks.h"
#include "tests/support/onnx_models.h"

namespace tunerd::testing {

using Catch::Matchers::ContainsSubstring;

// The tasks of a model in ONNX's text syntax.
struct Reading : models::ModelTasks {
  explicit Reading(const std::string& text, const std::vector<std::string>& input_shapes = {},
                   const Workload& flags = {}) {
    const TemporaryFolder folder;
    ModelTasks::operator=(models::read_tasks(write_model(folder / "m.onnx", text), input_shapes, flags));
  }

  // That field of each task, with | between.
  std::string all(std::string Workload::* field) const {
    std::vector<std::string> values;
    for (const Task& task : tasks) values.push_back(task.workload.*field);
    return join(values, "|");
  }
  std::string shapes() const { return all(&Workload::shape); }
  std::string epilogues() const { return all(&Workload::epilogue); }
  // Those of all skipped nodes with this operator.
  std::string reasons(const std::string& op) const {
    std::string text;
    for (const Skipped& each : skipped) text += each.op == op ? each.reason + '\n' : "";
    return text;
  }
  std::string remarks() const { return join(notes, "\n"); }
};

// A model whose output is y.
inline std::string net(const std::string& inputs, const std::string& weights, const std::string& nodes) {
  return concat("net (", inputs, ") => (float[] y) ", weights.empty() ? "" : '<' + weights + '>', " {", nodes,
                '}');
}

}  // namespace tunerd::testing

#include "builder/export/package.h"

#include <algorithm>
#include <format>

#include "base/artifact.h"
#include "base/failure.h"
#include "base/numerics.h"
#include "builder/cpu/link.h"

namespace tunerd {
namespace {

// Text that cannot end or extend a C comment.
std::string comment_text(std::string text) {
  std::ranges::replace_if(
      text, [](char c) { return c == '*' || c == '\\' || c == '?' || c < ' ' || c > '~'; }, '_');
  return text;
}

// Lines for the header's comment.
std::string further_facts(const pb::Record& record) {
  std::string lines;
  if (const double error = record.timing().numerical_error(); error >= 0)
    lines += std::format(" *   error     {:.2g} of the largest output, on random inputs\n", error);
  if (const int64_t threads = record.workload().threads(); threads > 1)
    lines += std::format(" *   threads   up to {}, which it starts itself: link with -pthread\n", threads);
  if (!record.provider().empty())
    lines += std::format(" *   calls     {}\n *   needs     {}\n", comment_text(record.compiler()),
                         comment_text(record.needs()));
  return lines;
}

// What the header of a library's kernel has more.
std::string library_declarations(const std::string& name) {
  return std::format(R"(
/* The first call of any function loads the library; link lib{0}.a with -ldl -pthread. If that fails, the
 * sizes are 0 and the other functions return 1. The sizes and the packed weights hold for this process alone.
 * This says why the library is unusable or this thread's latest call failed, or else returns NULL.
 */
const char* {0}_error(void);
)",
                     name);
}

std::string header(const pb::ExportTask& task) {
  const pb::Record& record = task.kernels(0).record();
  const pb::Workload& workload = record.workload();
  const std::string what = std::format("{} {} {} {} {}", workload.task(), workload.shape(), workload.dtype(),
                                       workload.layout(), workload.epilogue());
  const Numerics numerics = Numerics::parse(workload.dtype(), workload.epilogue(), false);
  std::string operands;
  for (const Step step : numerics.operands()) operands += std::format("const void* {}, ", name_of(step));
  return std::format(R"(/* Made by tunerd.
 *   workload  {1}
 *   config    {2}
 *   tuned on  {3}
{9} *
 * x and w hold {6}; y{8} {7}.
 * It needs a processor with {4}. Every buffer must be 64-byte aligned, and no two may overlap.
 * Calls may run at the same time if each has its own y and workspace.
 */
#ifndef TUNERD_EXPORT_{0}_H
#define TUNERD_EXPORT_{0}_H

#include <stddef.h>

#ifdef __cplusplus
extern "C" {{
#endif

size_t {0}_packed_bytes(void);
size_t {0}_workspace_bytes(void);

/* Lays the weights out for the kernel; once is enough. 0 is success. */
int {0}_pack(const void* w, void* packed);

/* The workspace may hold anything on entry. 0 is success. */
int {0}(const void* x, const void* packed, {5}void* y, void* workspace);
{10}
#ifdef __cplusplus
}}
#endif

#endif
)",
                     task.name(), comment_text(what.substr(0, what.find_last_not_of(' ') + 1)),
                     comment_text(record.config()), comment_text(record.device().model()),
                     comment_text(record.device().architecture()), operands, name_of(numerics.input),
                     name_of(numerics.output()), operands.empty() ? " holds" : " and the other operands hold",
                     further_facts(record),
                     record.provider().empty() ? "" : library_declarations(task.name()));
}

std::string cmake_package(const std::string& name, const std::string& libraries) {
  return std::format(R"(# find_package({0} CONFIG), then link {0}::{0} (static) or {0}::shared.
if(NOT TARGET {0}::{0})
  add_library({0}::{0} STATIC IMPORTED)
  set_target_properties({0}::{0} PROPERTIES
    IMPORTED_LOCATION "${{CMAKE_CURRENT_LIST_DIR}}/lib{0}.a"{1}
    INTERFACE_INCLUDE_DIRECTORIES "${{CMAKE_CURRENT_LIST_DIR}}")
endif()
if(NOT TARGET {0}::shared)
  add_library({0}::shared SHARED IMPORTED)
  set_target_properties({0}::shared PROPERTIES
    IMPORTED_LOCATION "${{CMAKE_CURRENT_LIST_DIR}}/lib{0}.so"
    IMPORTED_SONAME "lib{0}.so"
    INTERFACE_INCLUDE_DIRECTORIES "${{CMAKE_CURRENT_LIST_DIR}}")
endif()
)",
                     name, libraries.empty() ? "" : "\n    INTERFACE_LINK_LIBRARIES " + libraries);
}

// A library's kernel is its plug-in, bound to one problem and config: see providers/kit/binding.cpp.
std::string exported_object(const pb::ExportTask& task) {
  const pb::Artifact& artifact = task.kernels(0).artifact();
  const std::string entry = cpu_entry_name;
  std::map<std::string, std::string> new_names;
  for (const std::string suffix : {"_pack", "_packed_bytes", "_workspace_bytes"})
    new_names[entry + suffix] = task.name() + suffix;
  if (artifact.provider().empty()) {
    new_names[entry] = task.name();
    return rename_symbols(artifact.object(), new_names);
  }
  if (artifact.object().empty()) {
    throw TrialError(
        {Stage::compile, Status::compile_error, Blame::task,
         std::format(
             "the runner had no {}.o beside its plug-in; install it and tune again, or use --provider own",
             artifact.provider())});
  }
  const pb::Workload& workload = task.kernels(0).record().workload();
  const size_t operands = Numerics::parse(workload.dtype(), workload.epilogue(), false).operands().size();
  new_names[std::format("{}_{}", entry, operands)] = task.name();
  new_names[entry + "_error"] = task.name() + "_error";
  return specialise(
      artifact.object(),
      {{".data.tunerd_problem", artifact.tables()}, {".data.tunerd_config", artifact.source() + '\0'}},
      new_names);
}

}  // namespace

std::map<std::string, std::string> make_package(const pb::ExportTask& task) {
  const std::string& name = task.name();
  const std::string object = exported_object(task);
  const bool loads = !task.kernels(0).artifact().provider().empty();
  return {{name + ".h", header(task)},
          {"lib" + name + ".so", link_shared_library(object, "lib" + name + ".so")},
          {"lib" + name + ".a", make_static_library(object, name + ".o")},
          {name + "Config.cmake",
           cmake_package(name, loads                                               ? "\"dl;pthread\""
                               : task.kernels(0).record().workload().threads() > 1 ? "pthread"
                                                                                   : "")}};
}

}  // namespace tunerd

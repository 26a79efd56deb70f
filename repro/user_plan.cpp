#include <algorithm>

#include "base/text.h"
#include "builder/cuda/user/headers.h"
#include "builder/cuda/user/source_files.h"
#include "repro/plan.h"
#include "schedules/user/elements.h"
#include "schedules/user/options.h"

namespace tunerd::repro {
namespace {

namespace fs = std::filesystem;
using Place = user::Argument::Place;

void add_sources(const user::Kernel& kernel, const Folder& folder, Plan& plan) {
  for (const user::SourceFile& file : kernel.files)
    folder.add(fs::path(plan.folder) / file.name, cuda::text_of(file));
  for (const auto& [name, text] : cuda::standard_headers()) folder.add("standard/" + name, text);
}

void add_options(const user::Kernel& kernel, const Architecture& architecture, Plan& plan) {
  const std::vector<std::string> given = user::nvrtc_options(kernel.compiler_options, architecture);
  plan.architecture = given.front().substr(given.front().find('=') + 1);
  plan.options = {"--device-as-default-execution-space", concat("--pre-include=", cuda::implicit_header)};
  plan.options.insert(plan.options.end(), given.begin() + 1, given.end());
}

}  // namespace

Plan plan_for_user(const user::Task& task, const Architecture& architecture, const Config& config,
                   const std::function<std::string(const std::string&)>& read, const Folder& folder) {
  const user::Kernel& kernel = task.kernel();
  Plan plan{.folder = cuda::working_folder_for(kernel, "source"),
            .file = kernel.files.front().name,
            .kernel = kernel.name};
  add_sources(kernel, folder, plan);
  add_options(kernel, architecture, plan);

  bool needs_trusted = false;
  for (const user::Argument& argument : kernel.arguments) {
    // By its place, since its name may be anything.
    const auto add_data = [&](const char* ending, const user::Contents& contents) {
      return folder.add(concat("data/", plan.buffers.size(), ending),
                        contents.kind == user::Contents::Kind::file ? read(contents.sha256)
                                                                    : user::generate(argument, contents));
    };
    const double tolerance = kernel.overrides.tolerance;
    Buffer buffer{argument.name,
                  argument.type,
                  user::bytes_of(argument),
                  argument.place == Place::value ? "value"
                  : argument.written             ? "output"
                                                 : "input",
                  argument.place == Place::constant,
                  add_data(".bin", argument.contents),
                  "",
                  tolerance > 0 ? tolerance : user::element_type(argument.type).tolerance};
    if (const auto reference = kernel.references.find(argument.name); reference != kernel.references.end()) {
      buffer.expected = add_data(".expected.bin", reference->second.contents);
      if (tolerance == 0) buffer.allowed_error = reference->second.absolute_tolerance;
    }
    needs_trusted = needs_trusted || (argument.written && buffer.expected.empty());
    plan.buffers.push_back(std::move(buffer));
  }

  const auto add_source = [&](const std::string& stem, const Config& its_config) {
    Launch launch = task.launch(its_config);
    launch.kernel.clear();
    plan.sources.push_back({stem, folder.add(stem + "_knobs.h", task.macros(its_config)), {{launch}}});
  };
  add_source("kernel", config);
  if (kernel.trusted && needs_trusted) {
    const ConfigSpace space = task.space(architecture);
    add_source("trusted", space.config_at(space.locate(*kernel.trusted)));
  }
  if (!task.checked())
    plan.caveats.emplace_back("The kernel has no reference, so its output is not compared.");
  return plan;
}

}  // namespace tunerd::repro

#include "cli/export.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/json.h"
#include "cli/prose.h"
#include "cli/session.h"

namespace tunerd {

void check_export_flags(const Options& options) {
  if (options.name.empty()) throw InputError("--name is missing: give the name of the C function");
  if (options.out.empty()) throw InputError("--out is missing: give the folder to write to");
  check_export_name(options.name);
}

void write_package(const pb::Package& package, const Options& options) {
  const std::filesystem::path folder = options.out;
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  if (error) throw InputError(concat("--out ", options.out, ": ", error.message()));
  std::vector<std::string> files;
  for (const auto& [name, contents] : package.files()) {
    if (name.find('/') != std::string::npos)
      throw std::runtime_error("the server sent a file outside the package: " + name);
    write_file(files.emplace_back(folder / name), contents);
  }
  std::ranges::sort(files);
  print(options.json
            ? export_json(package.records(0), files)
            : concat("Wrote ", join(files, ", "), ":\n", record_report(package.records(0)),
                     "In CMake:\n  find_package(", options.name, " REQUIRED PATHS ",
                     std::filesystem::absolute(folder), ")\n  target_link_libraries(my_program PRIVATE ",
                     options.name, "::", options.name, ")"));
}

int export_command(const Options& options) {
  check_export_flags(options);
  pb::ExportRequest request;
  *request.mutable_query() = options.query();
  request.set_name(options.name);
  plan_to_read(options, *request.mutable_query());
  pb::Package package;
  try {
    package = Session(options, {.builders = 1})->export_kernel(request);
  } catch (const NotFoundError& miss) {
    throw with_remedy(miss, options);
  }
  write_package(package, options);
  return exit_code::done;
}

}  // namespace tunerd

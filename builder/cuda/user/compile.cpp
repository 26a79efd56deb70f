#include "builder/cuda/user/compile.h"

#include <algorithm>
#include <array>
#include <filesystem>

#include "base/error.h"
#include "base/failure.h"
#include "base/text.h"
#include "builder/cuda/limits.h"
#include "builder/cuda/nvrtc.h"
#include "builder/cuda/user/bindings.h"
#include "builder/cuda/user/headers.h"
#include "builder/cuda/user/sealed_thread.h"
#include "builder/cuda/user/source_files.h"
#include "schedules/user/options.h"

namespace tunerd {
namespace {

namespace fs = std::filesystem;

const std::string kernel_root = "/kernel";
const std::string standard_folder = "/standard/";

TrialError refusal(Status kind, Blame blame, std::string message, std::string log = {}) {
  return TrialError({Stage::compile, kind, blame, std::move(message), std::move(log)});
}

cuda::VisibleFiles files_for(const user::Kernel& kernel, const cuda::Nvrtc& nvrtc) {
  cuda::VisibleFiles visible{cuda::working_folder_for(kernel, kernel_root)};
  for (const auto& [name, text] : cuda::standard_headers()) visible.texts[standard_folder + name] = text;
  for (const user::SourceFile& file : kernel.files)
    visible.texts.emplace((fs::path(visible.working_folder) / file.name).lexically_normal(),
                          cuda::text_of(file));
  for (const fs::path& folder : cuda::toolkit_folders(nvrtc.file()))
    visible.folders[concat("/toolkit", visible.folders.size(), '/')] = folder / "";
  return visible;
}

std::vector<std::string> options_for(const user::Kernel& kernel, const cuda::VisibleFiles& visible,
                                     const Architecture& architecture) {
  std::vector<std::string> options{"--generate-line-info", "--device-as-default-execution-space",
                                   "--pre-include=" + standard_folder + cuda::implicit_header};
  for (std::string& option : user::nvrtc_options(kernel.compiler_options, architecture))
    options.push_back(std::move(option));
  options.push_back("-I" + standard_folder);
  for (const auto& folder : visible.folders) options.push_back("-I" + folder.first);
  options.emplace_back("-I.");
  return options;
}

// The names that line numbers refer to become the user's own again.
std::string with_users_names(std::string ptx, const std::string& working_folder) {
  for (size_t at = ptx.find("\t.file\t"); at != std::string::npos; at = ptx.find("\t.file\t", at + 1)) {
    const size_t start = ptx.find('"', at) + 1;
    const size_t size = ptx.find('"', start) - start;
    const fs::path name = ptx.substr(start, size);
    if (name.string().starts_with(kernel_root + '/'))
      ptx.replace(start, size, name.lexically_normal().lexically_relative(working_folder));
  }
  return ptx;
}

// The assembler names these amounts in hexadecimal: "uses too much shared data (0x13880 bytes, 0xc000 max)".
void throw_if_over_limit(const std::string& log, const user::Kernel& kernel,
                         const Architecture& architecture) {
  for (const auto& [data, memory] :
       {std::pair{"shared", "static shared"}, {"global constant", "constant"}, {"local", "local"}}) {
    const std::string complaint = concat("uses too much ", data, " data (");
    const size_t at = log.find(complaint);
    if (at == std::string::npos) continue;
    char* rest = nullptr;
    const int64_t needed = std::strtoll(&log[at + complaint.size()], &rest, 16);
    const size_t comma = log.find(',', rest - log.data());
    if (comma == std::string::npos) continue;
    throw refusal(Status::over_limit, Blame::config,
                  concat(kernel.name, " needs ", needed, " bytes of ", memory, " memory; ", architecture.name,
                         " allows ", std::strtoll(&log[comma + 1], nullptr, 16)),
                  log);
  }
}

bool is_about_host_code(const std::string& message) {
  return std::ranges::any_of(
      std::array{"__host__ function", "identifier \"cuda", "\"cout\"", "\"vector\"", "\"string\""},
      [&](const char* words) { return message.find(words) != std::string::npos; });
}

[[noreturn]] void explain(Failure failure, const user::Kernel& kernel, const cuda::VisibleFiles& visible,
                          const Architecture& architecture) {
  throw_if_over_limit(failure.log, kernel, architecture);
  // NVRTC looks the name up in a file of its own, after the source.
  if (failure.message.find("__nv_name_map(") != std::string::npos) {
    failure.message =
        concat("the kernel's name, ", kernel.name, ", does not name one __global__ function of ",
               kernel.files.front().name, ": ",
               trim(failure.message.substr(failure.message.find(':', failure.message.find("error")) + 1)));
  } else if (failure.message.find("open source file") != std::string::npos) {
    failure.message += visible.folders.empty()
                           ? ". This builder's NVRTC has no toolkit's include folder beside it"
                           : ". A kernel can include its own files, the toolkit's headers and the usual ones "
                             "of C; host code and "
                             "its headers belong inside #ifndef __CUDACC_RTC__";
  } else if (is_about_host_code(failure.message)) {
    failure.message += ". Only device code is compiled: put host code inside #ifndef __CUDACC_RTC__";
  }
  throw TrialError(std::move(failure));
}

}  // namespace

Artifact compile_user_kernel(const user::Kernel& kernel, const std::string& macros, Launch launch,
                             const Architecture& architecture) {
  ensure(architecture.backend == Backend::cuda && !kernel.files.empty(), "a user's kernel was not checked");
  cuda::check_launch(launch, architecture);
  const cuda::Nvrtc& nvrtc = cuda::Nvrtc::installed();
  nvrtc.require(architecture);
  const cuda::VisibleFiles visible = files_for(kernel, nvrtc);
  const std::string& file_name = kernel.files.front().name;
  const cuda::Unit unit{
      .file_name = file_name,
      .source = concat(macros, "#line 1 \"", file_name, "\"\n", cuda::text_of(kernel.files.front())),
      .options = options_for(kernel, visible, architecture),
      .kernel = kernel.name,
      .shown_on_failure = macros};
  cuda::Compiled compiled;
  try {
    cuda::run_sealed(visible, [&] { compiled = nvrtc.compile(unit); });
  } catch (const TrialError& error) {
    explain(error.failure(), kernel, visible, architecture);
  }

  const std::optional<cuda::Usage> usage = cuda::usage_in_log(compiled.log, compiled.kernel);
  if (!usage)
    throw refusal(Status::compile_error, Blame::task, kernel.name + " is no __global__ function",
                  compiled.log);
  if (cuda::waits_for_grid(compiled.ptx, compiled.kernel)) {
    throw refusal(
        Status::compile_error, Blame::config,
        kernel.name + " synchronises its whole grid, which takes a cooperative launch; tunerd makes none");
  }
  std::vector<Binding> bindings = cuda::bind_arguments(kernel, compiled.ptx, compiled.kernel);
  cuda::check_usage(launch, *usage, architecture, compiled.log);
  const int64_t threads = launch.block[0] * launch.block[1] * launch.block[2];
  if (const int64_t most = cuda::most_threads_of(compiled.ptx, compiled.kernel); most > 0 && threads > most) {
    throw refusal(
        Status::over_limit, Blame::config,
        concat(kernel.name, " needs ", threads, " threads in a block; its __launch_bounds__ allow ", most));
  }
  launch.kernel = compiled.kernel;
  return {.architecture = architecture.name,
          .compiler = nvrtc.name(),
          .source = unit.source,
          .binary = std::move(compiled.cubin),
          .ptx = with_users_names(std::move(compiled.ptx), visible.working_folder),
          .run_launches = {launch},
          .resources = {usage->registers, usage->static_shared_bytes + launch.dynamic_shared_bytes,
                        usage->spill_bytes},
          .bindings = std::move(bindings)};
}

}  // namespace tunerd

#pragma once

// What a folder of `tune repro` holds. carried/repro.h explains the fields that it shares.

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/artifact.h"
#include "schedules/operator.h"
#include "schedules/user/task.h"

namespace tunerd::repro {

struct Buffer {
  std::string name;
  std::string type;
  int64_t bytes = 0;
  std::string use;
  bool is_constant = false;
  std::string initial;
  std::string expected;
  double allowed_share = 0;
  double allowed_error = -1;
};

struct Call {
  Launch launch;
  std::vector<int> arguments;
};

struct Source {
  std::string stem;
  std::string macros;
  std::vector<Call> calls;
};

struct Plan {
  Backend backend = Backend::cuda;
  std::string architecture;
  std::string folder = ".";
  std::string file;
  std::string kernel;
  std::vector<std::string> options;
  std::vector<Buffer> buffers;
  std::vector<Source> sources;
  std::vector<std::string> caveats;  // What the folder cannot do.
};

// A folder that is being filled.
class Folder {
 public:
  explicit Folder(std::filesystem::path path) : path_(std::move(path)) {}

  const std::filesystem::path& path() const { return path_; }
  // Returns the name. Throws std::runtime_error if that leads out of the folder.
  std::string add(const std::string& name, std::string_view contents) const;

 private:
  std::filesystem::path path_;
};

// These write the kernel's source and its data.

// With `stored`, that is the kernel, and the template is not asked. Otherwise a CPU kernel's code is left to
// the caller.
Plan plan_for_template(const Operator& op, const Architecture& architecture, const Config& config,
                       const std::optional<Artifact>& stored, const Folder& folder);
// `read` gives the file with a SHA-256.
Plan plan_for_user(const user::Task& task, const Architecture& architecture, const Config& config,
                   const std::function<std::string(const std::string&)>& read, const Folder& folder);

// What is stored of the trial.
struct Story {
  std::string name;
  std::string summary;  // Lines of plain text.
  std::string report;   // Of its failure.
  double timeout_seconds = 0;
};

// Writes the rest: the host program, its Makefile, the README and the report.
void finish_folder(const Plan& plan, const Story& story, const Folder& folder);

}  // namespace tunerd::repro

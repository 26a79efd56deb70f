#include <unistd.h>

#include <filesystem>

#include "base/error.h"
#include "base/host_memory.h"
#include "base/host_name.h"
#include "proto/convert.h"
#include "worker/worker.h"

namespace tunerd {

void WorkerSettings::add_flags(Command command) {
  server.add_flags(command, "The daemon to work for");
  command.settings()
      .text("--name", "NAME", name, "Shown by `tune workers` (default: host and process id)")
      .text("--scratch", "DIR", scratch, "Where tensors wait (default: the temporary folder)")
      .bytes("--memory-limit", memory_limit_bytes,
             "For each child process (default: 90% of the host's or the container's memory)")
      .text("--log-level", "LEVEL", log.level, "info (default), warning or error")
      .text("--log-format", "FORMAT", log.format, "text (default) or json");
}

void WorkerSettings::apply(const std::string& program) {
  if (server.address.empty())
    throw InputError("--server is missing: give the HOST:PORT that tunerd listens on");
  check_address(server.address, "--server");
  log::configure(program, log);
  if (name.empty()) name = concat(host_name(), '/', getpid());
  name = valid_utf8(name);
  if (scratch.empty()) scratch = std::filesystem::temp_directory_path();
  if (!std::filesystem::is_directory(scratch)) throw InputError("--scratch " + scratch + ": not a folder");
  if (memory_limit_bytes == 0) memory_limit_bytes = host_memory_bytes() / 10 * 9;
}

}  // namespace tunerd

#pragma once

#include <string>
#include <vector>

#include "program/command_line.h"
#include "program/log.h"
#include "proto/channel.h"
#include "proto/messages.h"

namespace tunerd {

// What builders and runners have in common.
struct WorkerSettings {
  Endpoint server;
  std::string name;                // Empty: the host's name and the process id.
  std::string scratch;             // Empty: the system's temporary folder.
  int64_t memory_limit_bytes = 0;  // Zero: nine tenths of the host's memory.
  log::Settings log;
  std::vector<std::string> compilers;  // Of a builder.

  void add_flags(Command command);
  // Checks them, fills in the defaults, and sets up the log. Throws InputError.
  void apply(const std::string& program);
};

struct WorkerSlot {
  pb::Slot description;
  std::vector<std::string> child_arguments;  // For this same program.
};

// Serves the daemon, reconnecting for as long as it takes, until a stop signal has drained it. Call it before
// any other thread starts. Throws if the daemon turns the worker away.
void run_worker(const WorkerSettings& settings, const std::vector<WorkerSlot>& slots);

}  // namespace tunerd

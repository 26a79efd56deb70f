#include <iostream>

#include "base/text.h"
#include "cli/commands.h"
#include "cli/destinations.h"
#include "cli/prose.h"
#include "cli/session.h"
#include "formats/logs/json_line.h"
#include "proto/convert.h"
#include "proto/exchange.h"

namespace tunerd {
namespace {

std::string format_named(const Options& options) {
  std::string format = options.format.empty() ? "jsonl" : normalized(options.format);
  if (format != "jsonl" && format != "csv" && format != "autotvm")
    throw InputError(concat("--format ", options.format, ": expected jsonl, csv or autotvm"));
  if (format == "csv" && options.json && options.out.empty())
    throw InputError("--json leaves standard output to JSON, so --format csv needs --out");
  return format;
}

}  // namespace

int dump_command(const Options& options) {
  const std::string format = format_named(options);
  require_database(options);
  int64_t entries = 0;
  int64_t left_out = 0;
  const auto dump_to = [&](std::ostream& stream) {
    Session(options)->dump(format, [&](const pb::DumpReply& reply) {
      if (!(stream << reply.text() << std::flush))
        throw_errno("cannot write to " + (options.out.empty() ? "standard output" : options.out));
      entries += reply.entries();
      left_out += reply.left_out();
    });
  };
  if (options.out.empty()) {
    dump_to(std::cout);
  } else {
    check_destination(options.out, "a dump");
    if (std::error_code unknown; std::filesystem::equivalent(options.out, options.db, unknown))
      throw InputError("--out " + options.out + " is the database itself");
    write_file(options.out, dump_to);
    print(options.json ? concat(R"({"file":)", logs::json_string(valid_utf8(options.out)), R"(,"entries":)",
                                entries, R"(,"left_out":)", left_out, '}')
                       : concat("Wrote ", counted(entries, format == "csv" ? "row" : "line"), " to ",
                                options.out, '.'));
  }
  if (left_out > 0) {
    tell(concat("Left out ", counted(left_out, "workload"),
                " of version 0.1, whose templates have no known name in version 0.2."));
  }
  if (entries == 0 && left_out == 0)
    tell(format == "autotvm" ? "No valid line of an AutoTVM log has been imported."
                             : "There are no results.");
  return exit_code::done;
}

}  // namespace tunerd

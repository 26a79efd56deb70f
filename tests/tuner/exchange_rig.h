#pragma once

#include <string>
#include <vector>

#include "base/text.h"
#include "tuner/exchange/dump.h"
#include "tuner/exchange/import.h"

namespace tunerd::testing {

// A database that is dumped and imported into, with no daemon.
struct Store {
  // As "2 imported, 1 duplicates", and then "; LINE: REASON" for each that was skipped.
  std::string import(const std::vector<std::string>& lines, const std::string& file = "a.log") {
    pb::ImportBatch batch;
    batch.set_file(file);
    for (const std::string& text : lines) {
      pb::ImportBatch::Line& line = *batch.add_lines();
      line.set_number(batch.lines_size());
      line.set_text(text);
    }
    const pb::ImportReply reply = import_batch(database, batch, [&] { has_admitted_kernels = true; });
    std::string outcome = concat(reply.imported(), " imported, ", reply.duplicates(), " duplicates");
    for (const auto& skipped : reply.skipped())
      outcome += concat("; ", skipped.line(), ": ", skipped.reason());
    return outcome;
  }

  std::string dump_text(const std::string& format) {
    pb::DumpRequest request;
    request.set_format(format);
    std::string text;
    dump_database(database, request, [&](const pb::DumpReply& reply) {
      text += reply.text();
      left_out += reply.left_out();
    });
    return text;
  }

  std::vector<std::string> dump(const std::string& format = "") {
    std::vector<std::string> lines = split(dump_text(format), "\n");
    lines.pop_back();
    return lines;
  }

  TemporaryFolder folder;
  db::Database database{folder / "records.db"};
  bool has_admitted_kernels = false;
  int64_t left_out = 0;
};

}  // namespace tunerd::testing

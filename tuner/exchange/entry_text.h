#pragma once

// The entries of a dump as lines of JSON and of CSV.

#include <string>

#include "db/dumped_tables.h"
#include "formats/logs/json_line.h"

namespace tunerd {

inline constexpr const char* autotvm_source = "autotvm";

// These end in a newline.
std::string json_line_of(const db::Entry& entry);
std::string csv_header();
std::string csv_line_of(const db::Entry& entry);

// These throw InputError.
void check_dump_version(const logs::JsonValue& line);
db::Entry entry_from_json(const logs::JsonValue& line);

}  // namespace tunerd

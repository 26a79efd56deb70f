#pragma once

#include "db/dumped_tables.h"

namespace tunerd {

// Throws InputError unless the entry is whole, and every command could read it once it is stored. The types
// of its fields are the database's to check.
void check_entry(const db::Entry& entry);

}  // namespace tunerd

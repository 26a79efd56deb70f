#pragma once

#include <functional>

#include "db/database.h"
#include "proto/exchange.h"

namespace tunerd {

// Reads a page at a time, so that a slow reader holds no transaction open. Throws InputError.
void dump_database(db::Database& database, const pb::DumpRequest& request,
                   const std::function<void(const pb::DumpReply&)>& send);

}  // namespace tunerd

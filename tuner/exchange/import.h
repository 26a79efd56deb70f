#pragma once

#include <functional>

#include "db/database.h"
#include "proto/exchange.h"

namespace tunerd {

// Stores the batch in one transaction, and takes the writer only once all its lines have been read. If it has
// results of tunerd's own, `admit_kernels` is called first, and throws to refuse them.
pb::ImportReply import_batch(db::Database& database, const pb::ImportBatch& batch,
                             const std::function<void()>& admit_kernels);

}  // namespace tunerd

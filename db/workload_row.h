#pragma once

#include "db/connection.h"
#include "proto/messages.h"

namespace tunerd::db {

// Reads task, shape, layout, dtype, epilogue, deterministic, direct and threads.
inline pb::Workload read_workload(Rows& row) {
  pb::Workload workload;
  workload.set_task(row.text());
  workload.set_shape(row.text());
  workload.set_layout(row.text());
  workload.set_dtype(row.text());
  workload.set_epilogue(row.text());
  workload.set_deterministic(row.integer() != 0);
  workload.set_direct(row.integer() != 0);
  workload.set_threads(row.integer());
  return workload;
}

}  // namespace tunerd::db

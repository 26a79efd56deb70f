#pragma once

// Pins and bans, and the list of records from which a user picks them.

#include <records.pb.h>

#include "proto/messages.h"
#include "tuner/services.h"

namespace tunerd {

// These throw NotFoundError if the query means no device, or there is nothing to mark.
pb::RecordList list_records(const Services& services, const pb::Query& query);
void mark_record(const Services& services, const pb::MarkRequest& mark);

}  // namespace tunerd

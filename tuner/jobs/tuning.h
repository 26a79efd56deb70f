#pragma once

#include "db/trials.h"
#include "tuner/trials/libraries.h"

namespace tunerd {

// What a job tunes, once a runner has matched its target.
struct Tuning {
  int64_t job = 0;
  Request request;
  pb::Device device;
  ConfigSpace space;
  db::Series series;
  double timeout_seconds = 0;
  Libraries libraries;
  bool refresh = false;  // The served kernel is to be replaced, even by a slower build of its config.

  pb::Record record_of(const std::string& config, const pb::Timing& timing) const {
    pb::Record record;
    record.set_job(job);
    record.set_template_version(series.template_version);
    *record.mutable_device() = device;
    record.set_config(config);
    record.set_unchecked(request.is_unchecked());
    *record.mutable_timing() = timing;
    return record;
  }
};

}  // namespace tunerd

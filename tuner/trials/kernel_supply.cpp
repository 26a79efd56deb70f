#include "tuner/trials/kernel_supply.h"

#include <fstream>
#include <map>

#include "base/error.h"
#include "base/text.h"
#include "db/kernel_data.h"
#include "proto/config_json.h"
#include "proto/convert.h"

namespace tunerd {
namespace {

Blob copy_out(const Services& services, const user::Contents& contents) {
  const auto blob = std::make_shared<BlobFile>(services.scratch);
  blob->digest = contents.sha256;
  std::ofstream file(blob->path(), std::ios::binary);
  try {
    services.database.read([&](db::Connection& reader) {
      db::read_kernel_data(reader, contents.sha256, [&](std::string_view piece) { file << piece; });
    });
  } catch (const NotFoundError&) {
    throw InputError(
        concat("the daemon has not been sent ", contents.path, "; name that file in the command"));
  }
  if (!file.flush())
    throw BlobError(concat("there is no room for ", contents.path, " in ", services.scratch));
  return blob;
}

void blame_trusted_config(pb::Failure& failure, std::string_view that_it) {
  if (blames(failure, Blame::config)) failure.set_blame(name_of(Blame::task));
  failure.set_message(concat("the trusted config ", that_it, ": ", failure.message()));
}

bool hung_or_crashed(const pb::Failure& failure) {
  return blames(failure, Blame::config) &&
         (failure.kind() == name_of(Status::timeout) || failure.kind() == name_of(Status::crash));
}

}  // namespace

KernelSupply::KernelSupply(const Services& services, const Request& request, const pb::Device& device)
    : tracker_(services.tracker) {
  const user::Kernel& kernel = request.user_task()->kernel();
  std::map<std::string, user::Contents> files;
  const auto note = [&](const user::Contents& contents) {
    if (contents.kind == user::Contents::Kind::file) files.emplace(contents.sha256, contents);
  };
  for (const user::Argument& argument : kernel.arguments) note(argument.contents);
  for (const auto& entry : kernel.references) note(entry.second.contents);
  for (const auto& entry : files) files_.push_back(copy_out(services, entry.second));
  if (!kernel.trusted) return;

  const ConfigSpace space = request.op->space(architecture_named(device.architecture()));
  try {
    trusted_build_.set_config(to_json(space.config_at(space.locate(*kernel.trusted))));
  } catch (const InputError& error) {
    const std::string_view cause = error.what();
    throw InputError(concat("the trusted config", cause.substr(cause.find(':'))));
  }
  *trusted_build_.mutable_workload() = request.workload;
  trusted_build_.set_architecture(device.architecture());
}

void KernelSupply::submit(Tracker::Id owner, Work work) {
  if (files_.empty() && trusted_build_.config().empty()) return resubmit(owner, std::move(work));
  Work first = work;
  first.done = [self = shared_from_this(), owner, work](Reply reply) {
    reply.result.needs_kernel_data() ? self->resubmit(owner, work) : work.done(std::move(reply));
  };
  tracker_.submit(owner, std::move(first));
}

void KernelSupply::resubmit(Tracker::Id owner, Work work) {
  const Kernel trusted = trusted_;
  if (!trusted && !trusted_build_.config().empty()) {
    Work build{.queue = build_queue};
    *build.task.mutable_build() = trusted_build_;
    build.done = [self = shared_from_this(), owner, work](Reply reply) {
      if (!reply.result.has_failure()) {
        self->trusted_ = std::make_shared<const pb::Artifact>(std::move(*reply.result.mutable_artifact()));
        return self->resubmit(owner, work);
      }
      blame_trusted_config(*reply.result.mutable_failure(), "does not build");
      work.done(std::move(reply));
    };
    return tracker_.submit(owner, std::move(build));
  }
  pb::MeasureTask& task = *work.task.mutable_measure();
  task.set_has_kernel_data(true);
  if (trusted) *task.mutable_trusted() = *trusted;
  for (const Blob& file : files_) task.add_kernel_files(file->digest);
  work.inputs.insert(work.inputs.begin(), files_.begin(), files_.end());
  if (trusted && !trusted_ends_) {
    work.done = [self = shared_from_this(), owner, work](Reply reply) {
      self->find_culprit(owner, work, std::move(reply));
    };
  }
  tracker_.submit(owner, std::move(work));
}

// A worker that has lost its child does not know which of the two kernels was running. So the trusted config
// runs alone.
void KernelSupply::find_culprit(Tracker::Id owner, Work work, Reply reply) {
  if (!reply.result.has_failure()) trusted_ends_ = true;
  if (trusted_ends_ || !hung_or_crashed(reply.result.failure())) return work.done(std::move(reply));
  pb::MeasureTask& task = *work.task.mutable_measure();
  task.set_mode(pb::MeasureTask::COMPARE);
  task.set_already_compared(false);
  task.clear_kernels();
  *task.add_kernels() = task.trusted();
  work.done = [self = shared_from_this(), done = work.done, reply](Reply alone) {
    if (!alone.result.has_failure()) {
      self->trusted_ends_ = true;
      return done(reply);
    }
    if (!blames(alone.result.failure(), Blame::infrastructure))
      blame_trusted_config(*alone.result.mutable_failure(), "fails");
    done(std::move(alone));
  };
  tracker_.submit(owner, std::move(work));
}

}  // namespace tunerd

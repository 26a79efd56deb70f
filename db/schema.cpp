#include "db/schema.h"

#include <array>

#include "base/error.h"
#include "base/text.h"

namespace tunerd::db {
namespace {

constexpr int64_t application_id = 0x54554e45;  // "TUNE"

// Entry i takes the schema from version i to i + 1. A released entry never changes.
constexpr std::array migrations{R"sql(
-- A workload on a device model: what times may be ranked together.
CREATE TABLE tasks (
  id INTEGER PRIMARY KEY,
  task TEXT NOT NULL,
  layout TEXT NOT NULL,
  dtype TEXT NOT NULL,
  epilogue TEXT NOT NULL,
  deterministic INTEGER NOT NULL,
  cache TEXT NOT NULL,
  shape TEXT NOT NULL,
  pattern_hash TEXT NOT NULL,
  device_kind TEXT NOT NULL,
  architecture TEXT NOT NULL,
  device TEXT NOT NULL,
  flops REAL NOT NULL
);
CREATE UNIQUE INDEX tasks_by_key
  ON tasks (task, layout, dtype, epilogue, deterministic, cache, shape, pattern_hash, device_kind, architecture, device);

CREATE TABLE jobs (
  id INTEGER PRIMARY KEY,
  command TEXT NOT NULL,  -- Equal for jobs that the same command started.
  request_id TEXT NOT NULL,
  state TEXT NOT NULL,
  embedded INTEGER NOT NULL DEFAULT 0,  -- Its latest daemon belonged to one `tune` command.
  task INTEGER REFERENCES tasks,  -- NULL until a runner has matched the target.
  ending TEXT NOT NULL DEFAULT '',  -- The state in which a running job has been told to end.
  reason TEXT NOT NULL DEFAULT '',
  bad_input INTEGER NOT NULL DEFAULT 0,
  seconds REAL NOT NULL DEFAULT 0,
  created_at TEXT NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%SZ')),
  spec BLOB NOT NULL  -- A JobSpec message.
);
CREATE INDEX jobs_by_request ON jobs (request_id);
CREATE INDEX jobs_by_state ON jobs (state, command);

CREATE TABLE trials (
  id INTEGER PRIMARY KEY,
  job INTEGER NOT NULL REFERENCES jobs,
  number INTEGER NOT NULL,
  task INTEGER NOT NULL REFERENCES tasks,
  template_version INTEGER NOT NULL,
  config TEXT NOT NULL,
  status TEXT NOT NULL,
  settled INTEGER NOT NULL,  -- Another job would get the same result, so none tries this config again.
  time_ms REAL,
  throttled INTEGER NOT NULL,
  proved INTEGER NOT NULL,
  registers INTEGER NOT NULL,
  shared_bytes INTEGER NOT NULL,
  spill_bytes INTEGER NOT NULL,
  worker TEXT NOT NULL,
  samples_ms TEXT NOT NULL,  -- A JSON array.
  stage TEXT NOT NULL,  -- This and the rest are empty unless the trial failed.
  blame TEXT NOT NULL,
  message TEXT NOT NULL,
  reproduce TEXT NOT NULL,
  log TEXT NOT NULL
);
CREATE UNIQUE INDEX trials_by_job ON trials (job, number);
CREATE UNIQUE INDEX trials_by_config ON trials (task, template_version, config) WHERE settled;

-- A task's best kernel is its newest confirmed record.
CREATE TABLE records (
  id INTEGER PRIMARY KEY,
  task INTEGER NOT NULL REFERENCES tasks,
  confirmed INTEGER NOT NULL,
  job INTEGER NOT NULL REFERENCES jobs,
  template_version INTEGER NOT NULL,
  config TEXT NOT NULL,
  time_ms REAL NOT NULL,
  throttled INTEGER NOT NULL,
  samples_ms TEXT NOT NULL,
  default_time_ms REAL,
  proved INTEGER NOT NULL,
  compiler TEXT NOT NULL,
  driver TEXT NOT NULL,
  measured_at TEXT NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%SZ')),
  artifact_sha256 TEXT NOT NULL,
  artifact BLOB NOT NULL  -- An Artifact message.
);
CREATE INDEX records_by_task ON records (task, confirmed, id);

-- Configs that passed their trial and then failed as finalists. They are never served.
CREATE TABLE disqualified (
  task INTEGER NOT NULL REFERENCES tasks,
  template_version INTEGER NOT NULL,
  config TEXT NOT NULL,
  message TEXT NOT NULL,
  log TEXT NOT NULL,
  PRIMARY KEY (task, template_version, config)
);

CREATE TABLE tokens (
  id INTEGER PRIMARY KEY,
  name TEXT NOT NULL,
  role TEXT NOT NULL,
  sha256 TEXT NOT NULL UNIQUE,  -- Of the secret, which is stored nowhere.
  created_at TEXT NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%SZ')),
  revoked_at TEXT  -- The row stays, so that a file of tokens cannot bring it back.
);
)sql",
                                R"sql(
ALTER TABLE tasks ADD COLUMN direct INTEGER NOT NULL DEFAULT 0;
ALTER TABLE tasks ADD COLUMN threads INTEGER NOT NULL DEFAULT 1;
DROP INDEX tasks_by_key;
CREATE UNIQUE INDEX tasks_by_key ON tasks (task, layout, dtype, epilogue, deterministic, direct, threads, cache,
  shape, pattern_hash, device_kind, architecture, device);

-- The largest error over the largest output. Negative where it was not recorded.
ALTER TABLE trials ADD COLUMN numerical_error REAL NOT NULL DEFAULT -1;
ALTER TABLE records ADD COLUMN numerical_error REAL NOT NULL DEFAULT -1;
)sql",
                                R"sql(
-- The vendor's library that a kernel calls. Empty for one of our own. A task has a best record for each.
ALTER TABLE trials ADD COLUMN provider TEXT NOT NULL DEFAULT '';
ALTER TABLE records ADD COLUMN provider TEXT NOT NULL DEFAULT '';
ALTER TABLE records ADD COLUMN needs TEXT NOT NULL DEFAULT '';
-- Later finals were open to libraries, and have replaced this record or gone without its library.
ALTER TABLE records ADD COLUMN retired INTEGER NOT NULL DEFAULT 0;
DROP INDEX records_by_task;
CREATE INDEX records_by_task ON records (task, provider, confirmed, id);

CREATE TABLE job_libraries (
  job INTEGER NOT NULL REFERENCES jobs,
  provider TEXT NOT NULL,
  version TEXT NOT NULL,
  needs TEXT NOT NULL,
  refusal TEXT NOT NULL,  -- Empty if it took the workload.
  left_out TEXT NOT NULL,  -- A line for each config that it refused.
  PRIMARY KEY (job, provider)
);
)sql",
                                R"sql(
ALTER TABLE jobs ADD COLUMN converged_at INTEGER NOT NULL DEFAULT 0;
ALTER TABLE jobs ADD COLUMN learned_from TEXT NOT NULL DEFAULT '';  -- A line for each task.
)sql",
                                R"sql(
-- The workloads of a model's job. Its `task` is any one of theirs, and names the device.
CREATE TABLE job_parts (
  job INTEGER NOT NULL REFERENCES jobs,
  part INTEGER NOT NULL,  -- Its place in the spec, from 0.
  task INTEGER REFERENCES tasks,  -- NULL if it could not start.
  reason TEXT NOT NULL DEFAULT '',
  converged_at INTEGER NOT NULL DEFAULT 0,
  PRIMARY KEY (job, part)
);

ALTER TABLE job_libraries RENAME TO old_libraries;
CREATE TABLE job_libraries (
  job INTEGER NOT NULL REFERENCES jobs,
  task INTEGER NOT NULL REFERENCES tasks,
  provider TEXT NOT NULL,
  version TEXT NOT NULL,
  needs TEXT NOT NULL,
  refusal TEXT NOT NULL,  -- Empty if it took the workload.
  left_out TEXT NOT NULL,  -- A line for each config that it refused.
  PRIMARY KEY (job, task, provider)
);
INSERT INTO job_libraries
  SELECT job, task, provider, version, needs, refusal, left_out FROM old_libraries JOIN jobs ON jobs.id = job;
DROP TABLE old_libraries;
)sql",
                                R"sql(
-- The record that a task serves, whatever later jobs find. It may have been made with other flags.
CREATE TABLE pins (
  task INTEGER PRIMARY KEY REFERENCES tasks,
  record INTEGER NOT NULL REFERENCES records ON DELETE CASCADE
);
CREATE INDEX pins_by_record ON pins (record);

-- Configs that a user has ruled out. A ban has a task's key but for `deterministic`, `direct` and `cache`.
CREATE TABLE bans (
  task TEXT NOT NULL,
  shape TEXT NOT NULL,
  pattern_hash TEXT NOT NULL,
  layout TEXT NOT NULL,
  dtype TEXT NOT NULL,
  epilogue TEXT NOT NULL,
  threads INTEGER NOT NULL,
  device_kind TEXT NOT NULL,
  architecture TEXT NOT NULL,
  device TEXT NOT NULL,
  config TEXT NOT NULL,
  PRIMARY KEY (task, shape, pattern_hash, layout, dtype, epilogue, threads, device_kind, architecture, device, config)
) WITHOUT ROWID;
CREATE VIEW banned AS SELECT id AS task, config FROM tasks NATURAL JOIN bans;
)sql",
                                R"sql(
-- Names a job in every database that it is merged into. Copies of an older file must agree on it.
ALTER TABLE jobs ADD COLUMN uid TEXT;
UPDATE jobs SET uid = created_at || '/' || id || '/' || request_id;
CREATE UNIQUE INDEX jobs_by_uid ON jobs (uid);
CREATE TRIGGER name_job AFTER INSERT ON jobs WHEN new.uid IS NULL BEGIN
  UPDATE jobs SET uid = lower(hex(randomblob(16))) WHERE id = new.id;
END;

-- NULL unless it came from another database's dump.
ALTER TABLE jobs ADD COLUMN imported_at TEXT;
ALTER TABLE trials ADD COLUMN imported_at TEXT;
ALTER TABLE records ADD COLUMN imported_at TEXT;
-- It was imported behind a better record, and so does not count as the newer one.
ALTER TABLE records ADD COLUMN outranked INTEGER NOT NULL DEFAULT 0;

-- Other tuners' logs, in their own words.
CREATE TABLE log_workloads (
  id INTEGER PRIMARY KEY,
  tuner TEXT NOT NULL,
  target TEXT NOT NULL,
  task TEXT NOT NULL,
  args TEXT NOT NULL,
  UNIQUE (tuner, target, task, args)
);
CREATE TABLE log_lines (
  id INTEGER PRIMARY KEY,
  workload INTEGER NOT NULL REFERENCES log_workloads,
  unix_time REAL NOT NULL,
  config_index INTEGER NOT NULL,
  digest INTEGER NOT NULL,  -- Of its config and its result.
  status TEXT NOT NULL,
  time_ms REAL,
  file TEXT NOT NULL,
  line TEXT NOT NULL
);
-- With the digest last, a log in its own order changes few pages of this.
CREATE UNIQUE INDEX log_lines_by_workload ON log_lines (workload, unix_time, config_index, digest);
)sql",
                                R"sql(
-- A user's kernel that was compared with nothing.
ALTER TABLE trials ADD COLUMN unchecked INTEGER NOT NULL DEFAULT 0;
ALTER TABLE records ADD COLUMN unchecked INTEGER NOT NULL DEFAULT 0;

-- The files that users' kernels take as inputs and references.
CREATE TABLE kernel_data (
  sha256 TEXT NOT NULL,  -- Of the whole file.
  piece INTEGER NOT NULL,
  is_last INTEGER NOT NULL,
  bytes BLOB NOT NULL,
  PRIMARY KEY (sha256, piece)
);
)sql",
                                R"sql(
-- The default config's, in the same finals: a JSON array. Empty where they were not kept.
ALTER TABLE records ADD COLUMN default_samples_ms TEXT NOT NULL DEFAULT '[]';
)sql",
                                R"sql(
-- A Failure message, where the finals failed. Any other cause is a trial's, and is read from there.
ALTER TABLE jobs ADD COLUMN cause BLOB NOT NULL DEFAULT x'';
ALTER TABLE job_parts ADD COLUMN cause BLOB NOT NULL DEFAULT x'';
)sql"};

}  // namespace

bool check_schema(Connection& connection) {
  // In one statement, since another process may be setting the file up.
  Rows row = connection.query(
      "SELECT user_version, application_id, (SELECT count(*) FROM sqlite_schema) FROM pragma_user_version, "
      "pragma_application_id");
  row.next();
  const int64_t version = row.integer();
  const int64_t owner = row.integer();
  const bool is_new = version == 0 && row.integer() == 0;
  if (!is_new && owner != application_id) {
    throw InputError("--db: this SQLite file belongs to another program");
  }
  if (version > std::ssize(migrations)) {
    throw InputError(concat("--db: a newer tunerd wrote this database (schema ", version, "; this one knows ",
                            migrations.size(), "). Upgrade tunerd to open it"));
  }
  return version == std::ssize(migrations);
}

void migrate(Connection& connection, std::optional<int64_t> up_to) {
  check_schema(connection);
  const int64_t version = *connection.integer("PRAGMA user_version");
  connection.run_script("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON");
  for (int64_t next = version; next < up_to.value_or(std::ssize(migrations)); ++next) {
    connection.run_script(concat("BEGIN IMMEDIATE;", migrations.at(next), "PRAGMA application_id = ",
                                 application_id, "; PRAGMA user_version = ", next + 1, "; COMMIT"));
  }
}

}  // namespace tunerd::db

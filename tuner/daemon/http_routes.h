#pragma once

#include <set>

#include "tuner/daemon/gate.h"
#include "tuner/daemon/http_server.h"
#include "tuner/daemon/metrics.h"
#include "tuner/daemon/settings.h"
#include "tuner/jobs/job_manager.h"

namespace tunerd {

namespace web {
class Api;
}

// What --http serves, and to whom: the dashboard, its data, the metrics and the health. Thread-safe.
class HttpRoutes {
 public:
  HttpRoutes(const DaemonSettings& settings, Gate& gate, Metrics& metrics, const Services& services,
             JobManager& jobs);

  HttpServer::Response answer(const HttpServer::Request& request) const;

 private:
  bool is_our_name(const std::string& site) const;
  HttpServer::Response page(const HttpServer::Request& request) const;
  HttpServer::Response route(const HttpServer::Request& request) const;

  Gate& gate_;
  Metrics& metrics_;
  std::shared_ptr<web::Api> api_;
  const bool has_certificate_;
  std::set<std::string> names_;
};

}  // namespace tunerd

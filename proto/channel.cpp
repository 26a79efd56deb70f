#include "proto/channel.h"

#include <absl/log/globals.h>
#include <grpcpp/create_channel.h>
#include <openssl/crypto.h>

#include <algorithm>
#include <cstdlib>

#include "program/named_file.h"
#include "proto/messages.h"

namespace tunerd {
namespace {

// gRPC's threads may still use OpenSSL while the process exits. gRPC asks for this too, but OpenSSL heeds
// only its first caller, which may be a hash or a certificate of ours.
[[gnu::constructor]] void keep_openssl_alive_at_exit() {
  OPENSSL_init_crypto(OPENSSL_INIT_NO_ATEXIT, nullptr);
}

std::string token_of(const Endpoint& endpoint) {
  if (endpoint.token_file.empty() && endpoint.token.empty()) return "";
  const bool in_file = !endpoint.token_file.empty();
  std::string token(trim(in_file ? read_named_file("--token-file", endpoint.token_file) : endpoint.token));
  constexpr size_t longest_token = 512;
  if (token.empty() || token.size() > longest_token ||
      !std::ranges::all_of(token, [](char letter) { return letter > ' ' && letter <= '~'; })) {
    throw InputError((in_file ? "--token-file " + endpoint.token_file : "TUNERD_TOKEN") +
                     ": expected one token and nothing else");
  }
  return token;
}

std::shared_ptr<grpc::ChannelCredentials> credentials_for(const Endpoint& endpoint) {
  if (!endpoint.uses_tls()) return grpc::InsecureChannelCredentials();
  const std::string authority = read_named_file("--tls-ca", endpoint.tls_ca);
  if (authority.find("-----BEGIN CERTIFICATE-----") == std::string::npos)
    throw InputError("--tls-ca " + endpoint.tls_ca + ": it holds no PEM certificate");
  const auto tls = grpc::SslCredentials({.pem_root_certs = authority});
  const std::string token = token_of(endpoint);
  return token.empty() ? tls : grpc::CompositeChannelCredentials(tls, grpc::AccessTokenCredentials(token));
}

}  // namespace

std::string host_of(const std::string& address) {
  const std::string host = address.substr(0, address.rfind(':'));
  return host.starts_with('[') && host.ends_with(']') ? host.substr(1, host.size() - 2) : host;
}

void check_address(const std::string& address, const std::string& flag) {
  if (address.starts_with("unix:")) return;
  const size_t colon = address.rfind(':');
  const auto port = colon == std::string::npos ? std::nullopt : parse_integer(address.substr(colon + 1));
  if (colon == 0 || !port || *port < 0 || *port > 65535 || address.find_first_of("/ ") != std::string::npos) {
    throw InputError(concat(flag, ' ', address, ": expected HOST:PORT, as in 127.0.0.1:7070"));
  }
}

void silence_grpc_log() {
  if (std::getenv("GRPC_VERBOSITY") == nullptr) absl::SetMinLogLevel(absl::LogSeverityAtLeast::kFatal);
}

std::shared_ptr<grpc::Channel> open_channel(const Endpoint& endpoint) {
  silence_grpc_log();
  check_address(endpoint.address, "--server");
  grpc::ChannelArguments arguments;
  arguments.SetMaxReceiveMessageSize(largest_message_bytes);
  arguments.SetInt(GRPC_ARG_INITIAL_RECONNECT_BACKOFF_MS, 100);
  // gRPC adds up to a fifth to this.
  arguments.SetInt(GRPC_ARG_MAX_RECONNECT_BACKOFF_MS, 1500);
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIME_MS, static_cast<int>(keepalive_interval.count()));
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, static_cast<int>(keepalive_interval.count()));
  arguments.SetInt("grpc.http2.ping_timeout_ms", static_cast<int>(keepalive_interval.count()));
  arguments.SetInt(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  // A pool is on the site's own network; a web proxy in the environment is not meant for it.
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  const bool is_socket = endpoint.address.starts_with("unix:");
  return grpc::CreateCustomChannel(is_socket ? endpoint.address : "dns:///" + endpoint.address,
                                   credentials_for(endpoint), arguments);
}

bool ready_to_call(grpc::Channel& channel) {
  return channel.WaitForConnected(std::chrono::system_clock::now() + std::chrono::milliseconds(200)) ||
         channel.GetState(false) == GRPC_CHANNEL_TRANSIENT_FAILURE;
}

}  // namespace tunerd

#include "proto/channel.h"

#include <openssl/crypto.h>
#include <sys/wait.h>
#include <unistd.h>

#include <catch2/catch_test_macros.hpp>
#include <cstdio>
#include <cstdlib>

#include "proto/sha256.h"

namespace tunerd::testing {
namespace {

TEST_CASE("OpenSSL outlives gRPC's threads in a program that hashes before it connects") {
  REQUIRE(std::fflush(nullptr) == 0);
  const pid_t child = fork();
  REQUIRE(child >= 0);
  if (child == 0) {
    sha256_of("a kernel's source");
    check_address("127.0.0.1:7070", "--server");
    // Called only if OpenSSL tears itself down.
    std::exit(OPENSSL_atexit([] { _exit(1); }) == 1 ? 0 : 2);
  }
  int status = 0;
  REQUIRE(waitpid(child, &status, 0) == child);
  CHECK(status == 0);
}

}  // namespace
}  // namespace tunerd::testing

#include "proto/channel.h"

#include <openssl/crypto.h>
#include <unistd.h>

#include <catch2/catch_test_macros.hpp>
#include <cstdio>
#include <cstdlib>

#include "proto/sha256.h"
#include "tests/support/fork.h"

namespace tunerd::testing {
namespace {

TEST_CASE("OpenSSL outlives gRPC's threads in a program that hashes before it connects") {
  REQUIRE(std::fflush(nullptr) == 0);
  Fork child([]() -> int {
    sha256_of("a kernel's source");
    // Any call into channel.cpp links it in.
    check_address("127.0.0.1:7070", "--server");
    // Called only if OpenSSL tears itself down.
    std::exit(OPENSSL_atexit([] { _exit(1); }) == 1 ? 0 : 2);
  });
  CHECK(child.wait() == 0);
}

}  // namespace
}  // namespace tunerd::testing

#include "base/files.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdlib>
#include <fstream>
#include <system_error>

#include "base/host_name.h"

namespace tunerd {
namespace {

void write_in_place(const std::filesystem::path& path, const std::string& shown_name,
                    const std::function<void(std::ostream&)>& write) {
  std::ofstream file(path, std::ios::binary);
  if (file) write(file);
  if (file) file.close();
  if (!file) throw_errno("cannot write " + shown_name);
}

// With the host's name, since a lock on a network file system may not show on another host.
std::string lock_name() {
  return ".held-on-" + host_name();
}

}  // namespace

void throw_errno(const std::string& action) {
  throw std::system_error(errno, std::generic_category(), action);
}

Descriptor& Descriptor::operator=(Descriptor&& other) noexcept {
  std::swap(number_, other.number_);
  return *this;
}

Descriptor::~Descriptor() {
  if (number_ >= 0) close(number_);
}

Descriptor memory_file(std::string_view contents) {
  Descriptor file(memfd_create("tunerd", MFD_CLOEXEC));
  if (!file) throw_errno("cannot create a file in memory");
  while (!contents.empty()) {
    const ssize_t written = write(file.get(), contents.data(), contents.size());
    if (written < 0) throw_errno("cannot fill a file in memory");
    contents.remove_prefix(written);
  }
  return file;
}

std::string read_file(const std::filesystem::path& path) {
  // Not a stream, which would take a failed read for the end.
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) throw_errno("cannot read " + path.string());
  std::string contents;
  std::array<char, 1 << 16> piece{};
  while (true) {
    const ssize_t count = read(file.get(), piece.data(), piece.size());
    if (count == 0) return contents;
    if (count > 0) contents.append(piece.data(), count);
    if (count < 0 && errno != EINTR) throw_errno("cannot read " + path.string());
  }
}

void write_file(const std::filesystem::path& path, const std::function<void(std::ostream&)>& write) {
  // Renaming over a pipe or a device would replace it.
  if (std::filesystem::exists(path) && !std::filesystem::is_regular_file(path)) {
    write_in_place(path, path.string(), write);
    return;
  }
  const std::filesystem::path target = std::filesystem::weakly_canonical(path);
  const std::filesystem::path partial = target.string() + ".part" + std::to_string(getpid());
  try {
    write_in_place(partial, path.string(), write);
    std::filesystem::rename(partial, target);
  } catch (...) {
    std::error_code ignored;
    std::filesystem::remove(partial, ignored);
    throw;
  }
}

void write_file(const std::filesystem::path& path, std::string_view contents) {
  write_file(path, [&](std::ostream& file) { file << contents; });
}

TemporaryFolder::TemporaryFolder(const std::filesystem::path& parent) {
  std::string name = std::filesystem::absolute(parent / "tunerd-XXXXXX");
  if (mkdtemp(name.data()) == nullptr) throw_errno("cannot create a folder in " + parent.string());
  path_ = name;
  // Locked before it gets its name, so that nobody sees it free.
  const std::filesystem::path unnamed = path_ / ".new";
  lock_ = Descriptor(open(unnamed.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600));
  std::error_code ignored;
  if (flock(lock_.get(), LOCK_EX) == 0) std::filesystem::rename(unnamed, path_ / lock_name(), ignored);
}

void TemporaryFolder::remove_abandoned(const std::filesystem::path& parent) {
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator(parent, ignored)) {
    struct stat status{};
    if (!entry.path().filename().string().starts_with("tunerd-") ||
        lstat(entry.path().c_str(), &status) != 0 || !S_ISDIR(status.st_mode) || status.st_uid != geteuid()) {
      continue;
    }
    const Descriptor lock(open((entry.path() / lock_name()).c_str(), O_RDWR | O_CLOEXEC));
    if (lock && flock(lock.get(), LOCK_EX | LOCK_NB) == 0) std::filesystem::remove_all(entry.path(), ignored);
  }
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

}  // namespace tunerd

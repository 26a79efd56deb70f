#include "builder/cpu/link.h"

#include <lld/Common/Driver.h>
#include <llvm/BinaryFormat/ELF.h>
#include <llvm/ObjCopy/ConfigManager.h>
#include <llvm/ObjCopy/ObjCopy.h>
#include <llvm/Object/ArchiveWriter.h>
#include <llvm/Object/ObjectFile.h>

#include <algorithm>
#include <list>
#include <mutex>

#include "base/failure.h"
#include "base/files.h"
#include "base/text.h"

LLD_HAS_DRIVER(elf)

namespace tunerd {
namespace {

TrialError tool_error(const std::string& message, llvm::Error error) {
  return TrialError(
      {Stage::compile, Status::compile_error, Blame::task, message, llvm::toString(std::move(error))});
}

void link(std::vector<const char*> arguments) {
  // lld keeps its state in globals.
  static std::mutex one_link_at_a_time;
  const std::scoped_lock lock(one_link_at_a_time);

  arguments.insert(arguments.begin(),
                   {"ld.lld", "-shared", "--threads=1", "--no-mmap-output-file", "-z", "noexecstack"});
  std::string log;
  llvm::raw_string_ostream log_stream(log);
  const lld::Result result = lld::lldMain(arguments, log_stream, log_stream, {{lld::Gnu, &lld::elf::link}});
  if (result.retCode != 0) {
    // Symbols may stay undefined, so the cause is seldom the code, and likelier a full disk.
    throw TrialError(
        {Stage::compile, Status::infrastructure, Blame::infrastructure, "the linker failed", log},
        !result.canRunAgain);
  }
}

std::unique_ptr<llvm::object::ObjectFile> opened(const std::string& object) {
  auto file = llvm::object::ObjectFile::createObjectFile(llvm::MemoryBufferRef(object, "kernel.o"));
  if (!file) throw tool_error("the kernel's object file is damaged", file.takeError());
  return std::move(*file);
}

llvm::objcopy::NameMatcher old_names(const std::map<std::string, std::string>& new_names) {
  llvm::objcopy::NameMatcher matcher;
  for (const auto& entry : new_names) {
    llvm::cantFail(matcher.addMatcher(llvm::objcopy::NameOrPattern::create(
        entry.first, llvm::objcopy::MatchStyle::Literal, [](llvm::Error error) { return error; })));
  }
  return matcher;
}

std::string edited(const std::string& object, const std::map<std::string, std::string>& new_names,
                   llvm::objcopy::ConfigManager& config) {
  config.ELF.SymbolsToSetVisibility.emplace_back(old_names(new_names), llvm::ELF::STV_HIDDEN);
  for (const auto& [from, to] : new_names) config.Common.SymbolsToRename[from] = to;
  std::string result;
  llvm::raw_string_ostream stream(result);
  if (llvm::Error error = llvm::objcopy::executeObjcopyOnBinary(config, *opened(object), stream)) {
    throw tool_error("cannot rename the kernel's symbols", std::move(error));
  }
  return result;
}

}  // namespace

std::string link_shared_library(const std::vector<std::string>& objects, const std::string& soname) {
  const TemporaryFolder folder;
  const std::string output = folder / "kernel.so";
  const std::string exports = folder / "exports";
  std::vector<std::string> inputs;
  for (const std::string& object : objects)
    write_file(inputs.emplace_back(folder / concat(inputs.size(), ".o")), object);
  // Before glibc 2.34 these were libraries of their own. An empty one of that name gets it listed as needed.
  for (const auto& [call, library] : {std::pair{"pthread_", "libpthread.so.0"}, {"dlopen", "libdl.so.2"}}) {
    const auto makes_call = [&](const std::string& object) { return object.find(call) != std::string::npos; };
    if (std::ranges::none_of(objects, makes_call)) continue;
    write_file(exports, "{ local: *; };");
    const std::string namesake = folder / library;
    link({"-soname", library, "--version-script", exports.c_str(), "-o", namesake.c_str(),
          inputs.front().c_str()});
    inputs.push_back(namesake);
  }
  std::vector<const char*> arguments{"-soname", soname.c_str(), "-o", output.c_str()};
  for (const std::string& input : inputs) arguments.push_back(input.c_str());
  // A worker must not need the loader's lock while dlclose holds it and waits for that worker.
  if (inputs.size() > objects.size()) arguments.insert(arguments.end(), {"-z", "now"});
  link(arguments);
  return read_file(output);
}

std::string make_static_library(const std::vector<std::string>& objects, const std::string& stem) {
  std::list<std::string> names;
  std::vector<llvm::NewArchiveMember> members;
  for (const std::string& object : objects)
    members.emplace_back(
        llvm::MemoryBufferRef(object, names.emplace_back(concat(stem, '.', members.size(), ".o"))));
  auto archive =
      llvm::writeArchiveToBuffer(members, llvm::SymtabWritingMode::NormalSymtab, llvm::object::Archive::K_GNU,
                                 /*Deterministic=*/true, /*Thin=*/false);
  if (!archive) throw tool_error("cannot archive the kernel", archive.takeError());
  return std::string((*archive)->getBuffer());
}

bool is_for_arm(const std::string& object) {
  return opened(object)->getArch() == llvm::Triple::aarch64;
}

std::string rename_symbols(const std::string& object, const std::map<std::string, std::string>& new_names) {
  llvm::objcopy::ConfigManager config;
  return edited(object, new_names, config);
}

std::string specialise(const std::string& object, const std::map<std::string, std::string>& sections,
                       const std::map<std::string, std::string>& new_names) {
  llvm::objcopy::ConfigManager config;
  for (const auto& [name, contents] : sections)
    config.Common.UpdateSection.emplace_back(name, llvm::MemoryBuffer::getMemBufferCopy(contents));
  config.Common.SymbolsToKeepGlobal = old_names(new_names);
  return edited(object, new_names, config);
}

}  // namespace tunerd

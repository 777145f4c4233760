#include "session/binaries/vdso.h"

#include <spawn.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>

namespace ptdecode {
namespace {

Bytes vdso_of_this_process() {
  const auto* start = reinterpret_cast<const u8*>(getauxval(AT_SYSINFO_EHDR));
  if (!start) return {};
  const auto header = load<Elf64_Ehdr>(start);
  return {start, header.e_shoff + u64{header.e_shnum} * header.e_shentsize};
}

/// Only a 32-bit process is given the 32-bit vdso. perf installs a program that prints its own.
std::string vdso_of_32_bit_process() {
  constexpr std::array kReaders{"/usr/lib/perf-core/perf-read-vdso32", "/usr/libexec/perf-core/perf-read-vdso32",
                                "/usr/bin/perf-read-vdso32"};
  const auto* reader = std::ranges::find_if(kReaders, is_file);
  const int output = reader == kReaders.end() ? -1 : memfd_create("vdso32", MFD_CLOEXEC);
  if (output < 0) return {};
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
  const std::array<char*, 2> arguments{const_cast<char*>(*reader), nullptr};
  if (pid_t child = 0; posix_spawn(&child, *reader, &actions, nullptr, arguments.data(), &arguments.back()) == 0) {
    TEMP_FAILURE_RETRY(waitpid(child, nullptr, 0));
  }
  posix_spawn_file_actions_destroy(&actions);
  std::string image = read_whole_file("/proc/self/fd/" + std::to_string(output));
  close(output);
  return image;
}

}  // namespace

std::unique_ptr<ElfFile> running_vdso(std::string_view name) {
  const std::string compat = name == kVdso32 ? vdso_of_32_bit_process() : "";
  std::string error;
  return ElfFile::parse(FileImage::copy_of(name == kVdso32 ? bytes_of(compat) : vdso_of_this_process()), error);
}

std::string_view build_salt_of(const ElfFile& vdso) {
  constexpr u32 kBuildSalt = 0x100;
  const ElfSection* notes = vdso.section_of_type(SHT_NOTE);
  ByteReader salt(notes ? find_note(notes->bytes, "Linux", kBuildSalt) : Bytes{});
  return salt.text(salt.left());
}

}  // namespace ptdecode

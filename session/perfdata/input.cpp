#include "session/perfdata/input.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <charconv>
#include <filesystem>
#include <set>

#include "ptdecode/errors.h"
#include "session/perfdata/decompressor.h"

namespace ptdecode {
namespace {

constexpr size_t kBlockSize = 1 << 17;

[[noreturn]] void fail() { throw BadInput(std::strerror(errno)); }

struct stat status_of(const Descriptor& file) {
  struct stat status {};
  if (file.get() < 0 || fstat(file.get(), &status) != 0) fail();
  return status;
}

void check_magic(const Storage& storage, u64 start) {
  if (storage.size() == start) throw BadInput("the file is empty");
  const auto magic = storage.read_at<u64>(start);
  if (magic == perf_file::kMagic) return;
  if (magic == __builtin_bswap64(perf_file::kMagic)) {
    throw BadInput("recorded on a big-endian machine, which is not supported");
  }
  if (magic == 0x454c494646524550) throw BadInput("a perf.data of version 1, which is not supported");
  throw BadInput("not a perf.data file");
}

std::unique_ptr<Decompressor> decompressor_for(const Storage& storage) {
  return Decompressor::detect(storage.read_at<std::array<u8, 4>>(0));
}

void spool_stream(const Descriptor& file, Storage& storage) {
  std::vector<u8> block(kBlockSize);
  for (bool checked = false;;) {
    const ssize_t count = read(file.get(), block.data(), block.size());
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) fail();
    if (count == 0) return;
    storage.spool(Bytes(block).first(count));
    // A foreign stream may never end.
    if (!checked && storage.size() >= sizeof(u64)) {
      if (!decompressor_for(storage)) check_magic(storage, 0);
      checked = true;
    }
  }
}

/// Replaces the contents of storage by their expansion.
void expand(Decompressor& decompressor, Storage& storage, DamageLog& damage) {
  const u64 size = storage.size();
  storage.end_spool();
  std::vector<u8> block(kBlockSize);
  bool intact = true;
  bool checked = false;
  for (u64 at = 0; intact && at < size; at += block.size()) {
    block.resize(std::min<u64>(block.size(), size - at));
    storage.read(at, block);
    intact = decompressor.feed(block, [&](Bytes bytes) {
      storage.spool(bytes);
      if (checked || storage.size() - size < sizeof(u64)) return;
      check_magic(storage, size);
      checked = true;
    });
  }
  intact = intact && decompressor.complete();
  if (!checked) throw BadInput(intact ? "not a perf.data file" : "the compressed file is damaged");
  storage.keep_last();
  if (intact) return;
  damage.note(DamageLog::Kind::Compression, "the compressed file is damaged or cut short; its first " +
                                                std::to_string(storage.size()) + " bytes were recovered");
}

perf_file::Section unwrap(Storage& storage, DamageLog& damage) {
  if (const auto decompressor = decompressor_for(storage)) expand(*decompressor, storage, damage);
  check_magic(storage, 0);
  storage.end_spool();
  return {0, storage.size()};
}

perf_file::Section load_file(Descriptor file, Storage& storage, DamageLog& damage) {
  const struct stat status = status_of(file);
  if (S_ISREG(status.st_mode) && lseek(file.get(), 0, SEEK_CUR) == 0) {
    storage.add_file(std::move(file), status.st_size);
  } else {
    spool_stream(file, storage);
  }
  return unwrap(storage, damage);
}

/// The N of each file data.N in a folder.
std::set<u32> part_numbers(const std::string& folder) {
  std::set<u32> numbers;
  constexpr std::string_view kPrefix = "data.";
  for (const std::filesystem::directory_entry& entry : std::filesystem::directory_iterator(folder)) {
    const std::string name = entry.path().filename();
    if (!name.starts_with(kPrefix)) continue;
    u32 number = 0;
    std::from_chars(name.data() + kPrefix.size(), name.data() + name.size(), number);
    if (name == fmt::format("{}{}", kPrefix, number)) numbers.insert(number);
  }
  return numbers;
}

/// Adds the parts that can be read, and names the others.
void load_parts(const std::string& folder, Storage& storage, DamageLog& damage,
                std::vector<perf_file::Section>& sections) {
  u64 expected = 0;
  for (const u64 number : part_numbers(folder)) {
    if (number != expected) {
      damage.note(DamageLog::Kind::Parts,
                  number == expected + 1
                      ? fmt::format("the part data.{} of the recording is missing", expected)
                      : fmt::format("the parts data.{} to data.{} of the recording are missing", expected, number - 1));
    }
    expected = number + 1;
    Descriptor part(open(fmt::format("{}/data.{}", folder, number).c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
    struct stat status {};
    const bool opened = part.get() >= 0 && fstat(part.get(), &status) == 0;
    if (opened && S_ISREG(status.st_mode)) {
      sections.push_back(storage.add_file(std::move(part), status.st_size));
    } else {
      const char* cause = opened ? "it is no file" : std::strerror(errno);
      damage.note(DamageLog::Kind::Parts,
                  fmt::format("the part data.{} of the recording cannot be read: {}", number, cause));
    }
  }
}

}  // namespace

std::vector<perf_file::Section> load_input(const std::string& path, Storage& storage, DamageLog& damage) {
  constexpr int kFlags = O_RDONLY | O_CLOEXEC;
  if (path == "-" && isatty(STDIN_FILENO) != 0) throw BadInput("a terminal, not a recording");
  Descriptor file(path == "-" ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0) : open(path.c_str(), kFlags));
  if (!S_ISDIR(status_of(file).st_mode)) return {load_file(std::move(file), storage, damage)};

  Descriptor head(openat(file.get(), "data", kFlags));
  if (head.get() < 0 && errno == ENOENT) throw BadInput("a folder with no recording in it (no file 'data')");
  std::vector<perf_file::Section> sections{load_file(std::move(head), storage, damage)};
  load_parts(path == "-" ? "/dev/stdin" : path, storage, damage, sections);
  return sections;
}

std::vector<perf_file::Section> load_input(Bytes bytes, Storage& storage, DamageLog& damage) {
  storage.add_memory(bytes);
  return {unwrap(storage, damage)};
}

}  // namespace ptdecode

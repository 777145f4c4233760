#include "analysis/counts/counts_file.h"

#include <fmt/core.h>

#include <cstdio>
#include <system_error>

#include "analysis/counts/hash.h"
#include "analysis/counts/sums.h"
#include "ptdecode/errors.h"
#include "session/peek.h"
#include "session/perfdata/writer.h"

namespace ptdecode::counts {
namespace {

constexpr std::string_view kMagic = "PTCOUNTS";
constexpr u32 kVersion = 1;

class InputFile {
 public:
  explicit InputFile(const std::string& path)
      : path_(path), file_(path == "-" ? stdin : std::fopen(path.c_str(), "rbe")) {}
  InputFile(const InputFile&) = delete;
  InputFile& operator=(const InputFile&) = delete;

  ~InputFile() {
    if (file_ != nullptr && file_ != stdin) std::fclose(file_);
  }

  /// Fewer bytes only at the end.
  std::string read(size_t size) {
    if (file_ == nullptr) fail();
    std::string bytes(size, '\0');
    bytes.resize(std::fread(bytes.data(), 1, size, file_));
    if (std::ferror(file_) != 0) fail();
    return bytes;
  }

 private:
  [[noreturn]] void fail() const {
    const int cause = errno;
    throw std::system_error(cause, std::generic_category(), "cannot read " + path_);
  }

  std::string path_;
  std::FILE* file_;
};

void put_text(ByteWriter& out, std::string_view text) { out.put(u64{text.size()}).append(text); }

std::string take(ByteReader& in, u64 size) {
  const Bytes bytes = in.take(size);
  return {bytes.begin(), bytes.end()};
}

/// Calls `read_one` for each element of a list. False if the list is cut, or an element is refused.
template <class Reader>
bool read_list(ByteReader& in, Reader&& read_one) {
  for (u64 left = in.read<u64>(); left != 0; --left) {
    if (!read_one() || !in.ok()) return false;
  }
  return in.ok();
}

bool read_binary(ByteReader& in, BinaryCounts& binary) {
  const auto path = [&] {
    binary.paths.push_back(take(in, in.read<u64>()));
    return true;
  };
  const auto range = [&] {
    binary.ranges.push_back({in.read<u64>(), in.read<u64>(), in.read<u8>() != 0, in.read<u64>()});
    return binary.ranges.back().first <= binary.ranges.back().last;
  };
  const auto branch = [&] {
    binary.branches.push_back({in.read<u64>(), in.read<u64>(), in.read<BranchCount::Kind>(), in.read<u64>()});
    return binary.branches.back().kind <= BranchCount::Kind::Return;
  };
  binary.build_id = take(in, in.read<u64>());
  return binary.build_id.size() % 2 == 0 &&
         binary.build_id.find_first_not_of("0123456789abcdef") == std::string::npos && read_list(in, path) &&
         !binary.paths.empty() && read_list(in, range) && read_list(in, branch);
}

}  // namespace

std::string encode(const Recordings& recordings, const std::vector<BinaryCounts>& binaries) {
  ByteWriter out;
  out.append(kMagic).put(kVersion, u64{recordings.size()});
  for (const auto& [recording, result] : recordings) out.append(recording).append(result);
  out.put(u64{binaries.size()});
  for (const BinaryCounts& binary : binaries) {
    put_text(out, binary.build_id);
    out.put(u64{binary.paths.size()});
    for (const std::string& path : binary.paths) put_text(out, path);
    out.put(u64{binary.ranges.size()});
    for (const RangeCount& range : binary.ranges) out.put(range.first, range.last, range.thumb, range.count);
    out.put(u64{binary.branches.size()});
    for (const BranchCount& branch : binary.branches) out.put(branch.from, branch.to, branch.kind, branch.count);
  }
  return out.str() + hash_of(out.str());
}

bool has_magic(const std::string& path) {
  const std::string start = peek_file(path, kMagic.size());
  return start.size() > 1 && kMagic.starts_with(start);  // a pipe may hold just a part so far; perf.data starts "PE"
}

void read(const std::string& path, Recordings& recordings, std::vector<BinaryCounts>& binaries) {
  InputFile file(path);
  std::string bytes = file.read(kMagic.size());
  for (std::string piece; bytes.starts_with(kMagic) && !(piece = file.read(1 << 16)).empty();) bytes += piece;
  decode(bytes, path, recordings, binaries);
}

void decode(std::string_view bytes, const std::string& name, Recordings& recordings,
            std::vector<BinaryCounts>& binaries) {
  if (!bytes.starts_with(kMagic)) throw BadInput(name + " is not a counts file; export --format counts makes one");
  ByteReader in(bytes_of(bytes));
  in.skip(kMagic.size());
  if (const auto version = in.read<u32>(); in.ok() && version != kVersion) {
    throw BadInput(
        fmt::format("{} has version {} of the counts format, and only {} is known", name, version, kVersion));
  }
  const auto recording = [&] {
    std::string hash = take(in, kHashSize);
    return recordings.emplace(std::move(hash), take(in, kHashSize)).second;
  };
  const auto binary = [&] { return read_binary(in, binaries.emplace_back()); };
  const bool parsed = read_list(in, recording) && read_list(in, binary) && in.left() == kHashSize;
  if (!parsed || take(in, kHashSize) != hash_of(bytes.substr(0, bytes.size() - kHashSize))) {
    throw BadInput(name + " is cut short or damaged");
  }
  normalize(binaries);
}

}  // namespace ptdecode::counts

#include "analysis/common/saved_sum.h"

#include <fmt/format.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstdio>
#include <numeric>
#include <system_error>

#include "analysis/counts/hash.h"
#include "ptdecode/errors.h"
#include "session/peek.h"

namespace ptdecode::saved {
namespace {

using counts::kHashSize;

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

std::string take(ByteReader& in, u64 size) {
  const Bytes bytes = in.take(size);
  return {bytes.begin(), bytes.end()};
}

/// How many of `some` are in `all`.
size_t common(const Recordings& some, const Recordings& all) {
  size_t count = 0;
  for (const auto& [recording, result] : some) {
    const auto found = all.find(recording);
    if (found == all.end()) continue;
    if (found->second != result) {
      throw BadInput("one recording was counted twice, with different filters or binaries");
    }
    ++count;
  }
  return count;
}

std::string overlap(size_t shared, size_t all) {
  return fmt::format("{} of its {} recordings are counted elsewhere too, and a sum cannot be taken apart", shared, all);
}

}  // namespace

bool has_magic(const Format& format, const std::string& path) {
  const std::string start = peek_file(path, format.magic.size());
  // A pipe may hold just a part so far; perf.data starts "PE".
  return start.size() > 1 && format.magic.starts_with(start);
}

std::string read_file(const Format& format, const std::string& path) {
  InputFile file(path);
  std::string bytes = file.read(format.magic.size());
  for (std::string piece; bytes.starts_with(format.magic) && !(piece = file.read(1 << 16)).empty();) bytes += piece;
  return bytes;
}

void put_text(ByteWriter& out, std::string_view text) { out.put(u64{text.size()}).append(text); }

std::string take_text(ByteReader& in) { return take(in, in.read<u64>()); }

std::string encode(const Format& format, const Recordings& recordings,
                   const std::function<void(ByteWriter&)>& put_data) {
  ByteWriter out;
  out.append(format.magic).put(format.version, u64{recordings.size()});
  for (const auto& [recording, result] : recordings) out.append(recording).append(result);
  put_data(out);
  return out.str() + counts::hash_of(out.str());
}

Recordings decode(const Format& format, std::string_view bytes, const std::string& name,
                  const std::function<bool(ByteReader&)>& take_data) {
  if (!bytes.starts_with(format.magic)) {
    throw BadInput(fmt::format("{0} is not a {1} file; export --format {1} makes one", name, format.name));
  }
  ByteReader in(bytes_of(bytes));
  in.skip(format.magic.size());
  if (const auto version = in.read<u32>(); in.ok() && version != format.version) {
    throw BadInput(fmt::format("{} has version {} of the {} format, and only {} is known", name, version, format.name,
                               format.version));
  }
  Recordings recordings;
  const auto recording = [&] {
    std::string hash = take(in, kHashSize);
    return recordings.emplace(std::move(hash), take(in, kHashSize)).second;
  };
  const bool parsed = read_list(in, recording) && take_data(in) && in.left() == kHashSize;
  if (!parsed || take(in, kHashSize) != counts::hash_of(bytes.substr(0, bytes.size() - kHashSize))) {
    throw BadInput(name + " is cut short or damaged");
  }
  return recordings;
}

std::vector<std::string> names_of(const Recordings& recordings) {
  std::vector<std::string> hashes;
  hashes.reserve(recordings.size());
  for (const auto& [hash, result] : recordings) {
    hashes.push_back(fmt::format("{:02x}", fmt::join(std::vector<u8>(hash.begin(), hash.end()), "")));
  }
  return hashes;
}

Merging plan_merge(const Format& format, const Recordings& own, const Recordings& other) {
  const size_t shared = common(other, own);
  if (shared == other.size()) return Merging::Stays;
  if (shared == own.size()) return Merging::IsReplaced;
  if (shared != 0) throw BadInput(fmt::format("cannot merge {}: {}", format.name, overlap(shared, other.size())));
  return Merging::Adds;
}

/// Larger files are preferred.
std::vector<size_t> choose_disjoint(const std::vector<SumFile>& files) {
  std::vector<size_t> order(files.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, [&](size_t first, size_t second) {
    const Recordings& a = files[first].recordings;
    const Recordings& b = files[second].recordings;
    return a.size() != b.size() ? a.size() > b.size() : a < b;
  });
  Recordings covered;
  const auto shared_by = [&covered](const SumFile& file) {
    try {
      return common(file.recordings, covered);
    } catch (const std::runtime_error& error) {
      throw BadInput(fmt::format("cannot merge {}: {}", file.path, error.what()));
    }
  };
  std::vector<size_t> chosen;
  for (const size_t index : order) {
    if (shared_by(files[index]) != 0) continue;
    covered.insert(files[index].recordings.begin(), files[index].recordings.end());
    chosen.push_back(index);
  }
  for (const size_t index : order) {
    const SumFile& file = files[index];
    const size_t shared = shared_by(file);
    if (shared == file.recordings.size()) continue;
    throw BadInput(fmt::format("cannot merge {}: {}", file.path, overlap(shared, file.recordings.size())));
  }
  return chosen;
}

bool can_be_read_again(const std::string& path) {
  struct stat status {};
  return path != "-" && stat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode);
}

}  // namespace ptdecode::saved

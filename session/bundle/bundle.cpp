#include "session/bundle/bundle.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <system_error>

#include "session/binaries/file_image.h"
#include "session/binaries/guest_paths.h"
#include "session/bundle/layout.h"
#include "session/bundle/libarchive.h"
#include "session/bundle/zstd_stream.h"
#include "session/limits.h"
#include "session/perfdata/storage.h"
#include "session/rethrow.h"

namespace ptdecode {
namespace {

using namespace bundle_layout;

constexpr size_t kBlockSize = 1 << 18;
constexpr u64 kMemberCost = 4096;  // what even an empty file or folder takes of a disk
constexpr u64 kMaxManifestSize = 1 << 16;
constexpr size_t kMaxDepth = 256;

bool is_tar_zst(const ByteSource& source, u64 size) {
  std::array<u8, 512> header{};
  source.read(0, std::span(header).first(sizeof(u32)));
  if (load<u32>(header.data()) != ZSTD_MAGICNUMBER) return false;

  try {
    ZstdReader(source, size).read(header);
  } catch (const BadInput&) {
    return false;  // it is then reported as a damaged compressed file
  }
  constexpr size_t kTarMagicAt = 257;
  return load<u64>(header.data()) != perf_file::kMagic && std::memcmp(&header[kTarMagicAt], "ustar", 5) == 0;
}

/// The names along a member's path, without "." and empty ones.
std::vector<std::string> components_of(const std::string& path) {
  std::vector<std::string> names;
  for (size_t at = 0, end = 0; at < path.size(); at = end + 1) {
    end = std::min(path.find('/', at), path.size());
    std::string name = path.substr(at, end - at);
    if (end == 0 || name == "..") throw BadInput("the member '" + path + "' leads out of the bundle");
    if (!name.empty() && name != ".") names.push_back(std::move(name));
    if (names.size() > kMaxDepth) throw LimitExceeded(fmt::format("a member is over {} folders deep", kMaxDepth));
  }
  return names;
}

}  // namespace

/// It makes only plain files and folders, in a folder of its own, so no path can lead through a link.
class Bundle::Unpacker {
 public:
  static std::unique_ptr<Bundle> unpack(const ByteSource& source, u64 size) {
    return is_tar_zst(source, size) ? Unpacker(source, size).run() : nullptr;
  }

 private:
  Unpacker(const ByteSource& source, u64 size)
      : reader_(source, size), budget_(size * kMaxExpansion + kExpansionAllowance) {
    if (!archive_) throw std::bad_alloc();
    check(LIBARCHIVE(read_support_format_tar)(archive_.get()));
    check(LIBARCHIVE(read_open)(archive_.get(), this, nullptr, supply, nullptr));
  }

  static la_ssize_t supply(archive* /*archive*/, void* client, const void** block) {
    Unpacker& self = *static_cast<Unpacker*>(client);
    *block = self.input_.data();
    try {
      size_t count = self.reader_.read(self.input_);
      if (count == 0) count = self.reader_.read(self.input_);  // a frame ended, and another may follow
      return static_cast<la_ssize_t>(count);
    } catch (const std::runtime_error&) {
      self.failure_ = std::current_exception();
      return ARCHIVE_FATAL;
    }
  }

  /// A warning is about a name's character set, and names are taken as bytes.
  la_ssize_t check(la_ssize_t status) const {
    if (failure_) std::rethrow_exception(failure_);
    if (status >= 0 || status == ARCHIVE_WARN) return status;
    const char* cause = LIBARCHIVE(error_string)(archive_.get());
    throw BadInput(fmt::format("the bundle is damaged or cut short ({})", cause ? cause : "cannot read it"));
  }

  std::unique_ptr<Bundle> run() {
    auto bundle = std::make_unique<Bundle>();
    const std::string manifest = read_manifest();
    bundle->prefers_kallsyms_ = manifest.find("\n" + std::string(kKallsymsLine)) != std::string::npos;
    bundle->has_guest_code_ = manifest.find("\n" + std::string(kGuestCodeLine)) != std::string::npos;
    while (next_member()) extract(bundle->folder());
    while (!reader_.is_between_frames()) spend(reader_.read(input_));  // up to the checksum
    if (access(bundle->search_paths().recording.c_str(), F_OK) != 0) {
      throw BadInput("the bundle has no perf.data");
    }
    return bundle;
  }

  bool next_member() {
    if (check(LIBARCHIVE(read_next_header)(archive_.get(), &entry_)) == ARCHIVE_EOF) return false;
    const char* name = LIBARCHIVE(entry_pathname)(entry_);
    name_ = name != nullptr ? name : "";
    count_member();
    // A sparse member is larger than its part of the archive, and headers are not part of any member.
    spend(LIBARCHIVE(entry_size)(entry_));
    if (static_cast<u64>(LIBARCHIVE(filter_bytes)(archive_.get(), 0)) > budget_) refuse_expansion();
    return true;
  }

  [[noreturn]] static void refuse_expansion() {
    throw LimitExceeded(fmt::format("the bundle expands more than {} times, the limit", kMaxExpansion));
  }

  void spend(u64 bytes) {
    if (bytes > budget_ - spent_) refuse_expansion();
    spent_ += bytes;
  }

  void count_member() {
    spend(kMemberCost);
    check_limit(++members_, kMaxBundleMembers, "files in its bundle");
  }

  /// The next piece of the member; empty at its end.
  std::string_view read() {
    const la_ssize_t count = LIBARCHIVE(read_data)(archive_.get(), output_.data(), output_.size());
    return {output_.data(), static_cast<size_t>(check(count < 0 ? ARCHIVE_FATAL : count))};
  }

  std::string read_manifest() {
    if (!next_member() || name_ != kManifest || static_cast<u64>(LIBARCHIVE(entry_size)(entry_)) > kMaxManifestSize) {
      throw BadInput(fmt::format("a tar archive, but no bundle: it does not start with '{}'", kManifest));
    }
    std::string text(read());
    if (text.starts_with(kVersionLine)) return text;
    throw BadInput(fmt::format("the bundle has '{:.20}', but this ptdecode reads only version 1",
                               text.substr(0, text.find('\n'))));
  }

  [[noreturn]] void fail() const {
    const int cause = errno;
    throw std::system_error(cause, std::generic_category(), "cannot unpack '" + name_ + "' into a temporary folder");
  }

  void extract(std::string path) {
    const mode_t type = LIBARCHIVE(entry_filetype)(entry_);
    if ((type != AE_IFREG && type != AE_IFDIR) || LIBARCHIVE(entry_hardlink)(entry_) != nullptr) {
      throw BadInput("the member '" + name_ + "' is a link or a device, which a bundle may not have");
    }
    const std::vector<std::string> names = components_of(name_);
    for (const std::string& name : names) {
      path.append("/").append(name);
      if (&name == &names.back()) break;
      if (mkdir(path.c_str(), S_IRWXU) == 0) count_member();
    }
    if (type == AE_IFREG) return write_file(path);
    if (mkdir(path.c_str(), S_IRWXU) != 0 && errno != EEXIST) fail();
  }

  void write_file(const std::string& path) {
    const Descriptor file(::open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR));
    if (file.get() < 0) fail();
    for (std::string_view piece; !piece.empty() || !(piece = read()).empty();) {
      const ssize_t count = write(file.get(), piece.data(), piece.size());
      if (count < 0 && errno != EINTR) fail();
      if (count > 0) piece.remove_prefix(count);
    }
    const timespec times[] = {{0, UTIME_OMIT}, {LIBARCHIVE(entry_mtime)(entry_), 0}};  // script --header shows it
    futimens(file.get(), times);
  }

  ZstdReader reader_;
  std::exception_ptr failure_;  ///< of `reader_`, which libarchive calls
  u64 budget_;
  u64 spent_ = 0;
  u64 members_ = 0;
  std::vector<u8> input_ = std::vector<u8>(kBlockSize);
  std::vector<char> output_ = std::vector<char>(kBlockSize);
  Archive archive_{LIBARCHIVE(read_new)(), LIBARCHIVE(read_free)};
  archive_entry* entry_ = nullptr;
  std::string name_;
};

std::unique_ptr<Bundle> Bundle::open(const std::string& path) {
  const bool standard = path == "-";
  if (!standard && !is_file(path)) return nullptr;
  Descriptor file(standard ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0) : ::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  struct stat status {};
  if (fstat(file.get(), &status) != 0 || !S_ISREG(status.st_mode) || lseek(file.get(), 0, SEEK_CUR) != 0) {
    return nullptr;
  }
  Storage storage;
  storage.add_file(std::move(file), status.st_size);
  try {
    return Unpacker::unpack(storage, storage.size());
  } catch (const std::runtime_error& error) {
    rethrow_with((standard ? "standard input" : path) + ": " + error.what());
  }
}

std::unique_ptr<Bundle> Bundle::from_memory(Bytes bytes) { return Unpacker::unpack(MemorySource(bytes), bytes.size()); }

SearchPaths Bundle::search_paths(const OpenOptions& options) const {
  SearchPaths paths{fmt::format("{}/{}", folder(), kSymfs),
                    options.binaries,
                    options.build_id_cache,
                    options.vmlinux,
                    options.kallsyms,
                    fmt::format("{}/{}", folder(), kRecording),
                    options.read_code,
                    options.guests};
  paths.guests.code |= has_guest_code_;
  const std::string guests = fmt::format("{}/{}", paths.symfs, kGuestsInSymfs);
  if (paths.guests.mount.empty() && access(guests.c_str(), F_OK) == 0) paths.guests.mount = guests;
  if (!options.symfs.empty()) paths.directories.insert(paths.directories.begin(), options.symfs);
  if (paths.kallsyms.empty() && prefers_kallsyms_) {
    paths.kallsyms = paths.symfs + "/kcore_dir/kallsyms";
    if (!is_file(paths.kallsyms)) paths.kallsyms = paths.symfs + "/proc/kallsyms";
  }
  return paths;
}

}  // namespace ptdecode

#include "session/bundle/bundle_writer.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>
#include <set>
#include <system_error>

#include "ptdecode/errors.h"
#include "session/binaries/file_image.h"
#include "session/bundle/layout.h"
#include "session/bundle/libarchive.h"
#include "session/bundle/zstd_stream.h"
#include "session/perfdata/storage.h"
#include "session/phrases.h"

namespace ptdecode {
namespace {

using namespace bundle_layout;
using Sink = std::function<void(std::string_view)>;

class TarWriter {
 public:
  explicit TarWriter(const Sink& sink) : zstd_(sink) {
    if (!archive_) throw std::bad_alloc();
    check(LIBARCHIVE(write_set_format_gnutar)(archive_.get()));  // its names are bytes, of any length
    check(LIBARCHIVE(write_set_bytes_in_last_block)(archive_.get(), 1));
    check(LIBARCHIVE(write_open)(archive_.get(), this, nullptr, deliver, nullptr));
  }

  /// Freeing the archive ends it, and one that was given up must not look whole.
  ~TarWriter() { abandoned_ = true; }

  void add(const std::string& name, Bytes contents) {
    begin(name, contents.size(), 0);
    put(contents);
  }

  void add_file(const std::string& name, const std::string& path, bool keep_time = false) {
    Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
    struct stat status {};
    if (file.get() < 0 || fstat(file.get(), &status) != 0) fail_to_read(path);
    if (status.st_size == 0) return add(name, bytes_of(read_whole_file(path)));  // /proc tells no sizes
    begin(name, status.st_size, keep_time ? status.st_mtime : 0);
    Storage contents;  // which notices if the file changes
    contents.add_file(std::move(file), status.st_size);
    std::vector<u8> block(std::min<u64>(contents.size(), 1 << 18));
    for (u64 at = 0; at < contents.size(); at += block.size()) {
      block.resize(std::min<u64>(block.size(), contents.size() - at));
      contents.read(at, block);
      put(block);
    }
  }

  void finish() {
    check(LIBARCHIVE(write_close)(archive_.get()));
    zstd_.finish();
  }

 private:
  [[noreturn]] static void fail_to_read(const std::string& path) {
    const int cause = errno;
    throw std::system_error(cause, std::generic_category(), "cannot read " + path);
  }

  // A failure is kept for `check`, and not told to libarchive, which would then not free its buffers.
  static la_ssize_t deliver(archive* /*archive*/, void* client, const void* bytes, size_t size) {
    TarWriter& self = *static_cast<TarWriter*>(client);
    try {
      if (!self.abandoned_ && !self.failure_) self.zstd_.write({static_cast<const u8*>(bytes), size});
    } catch (...) {
      self.failure_ = std::current_exception();
    }
    return static_cast<la_ssize_t>(size);
  }

  void check(la_ssize_t status) const {
    if (failure_) std::rethrow_exception(failure_);
    if (status >= 0) return;
    const char* cause = LIBARCHIVE(error_string)(archive_.get());
    throw std::runtime_error(fmt::format("cannot make the bundle: {}", cause ? cause : "libarchive failed"));
  }

  void begin(const std::string& name, u64 size, time_t time) {
    const std::unique_ptr<archive_entry, void (*)(archive_entry*)> entry(LIBARCHIVE(entry_new)(),
                                                                         LIBARCHIVE(entry_free));
    if (!entry) throw std::bad_alloc();
    LIBARCHIVE(entry_copy_pathname)(entry.get(), name.c_str());
    LIBARCHIVE(entry_set_mode)(entry.get(), AE_IFREG | 0644);
    LIBARCHIVE(entry_set_size)(entry.get(), static_cast<i64>(size));
    LIBARCHIVE(entry_set_mtime)(entry.get(), time, 0);
    check(LIBARCHIVE(write_header)(archive_.get(), entry.get()));
  }

  void put(Bytes bytes) { check(LIBARCHIVE(write_data)(archive_.get(), bytes.data(), bytes.size())); }

  ZstdWriter zstd_;
  std::exception_ptr failure_;
  bool abandoned_ = false;
  Archive archive_{LIBARCHIVE(write_new)(), LIBARCHIVE(write_free)};
};

void add_recording(TarWriter& tar, const std::string& path) {
  const std::string name(kRecording);
  if (is_file(path)) return tar.add_file(name, path, true);
  tar.add_file(name + "/data", path + "/data", true);
  std::set<std::string> parts;  // all of them, also those after one that is missing
  for (const auto& entry : std::filesystem::directory_iterator(path)) {
    const std::string part = "/" + entry.path().filename().string();
    const bool numbered = part.starts_with("/data.") && part.find_first_not_of("0123456789", 6) == std::string::npos;
    if (numbered && entry.is_regular_file()) parts.insert(part);
  }
  for (const std::string& part : parts) tar.add_file(name + part, path + part);
}

}  // namespace

void pack_bundle(Session& session, bool prefer_kallsyms, const Sink& write, const BundleChoice& choice) {
  const std::string& path = choice.piece.empty() ? session.path() : choice.piece;
  if (path == "-" || (!is_file(path) && !is_file(path + "/data"))) {
    throw BadInput("a recording from a pipe cannot be bundled; save it to a file first");
  }
  std::vector<UsedFile> files = session.binaries().files();
  std::erase_if(files, [&](const UsedFile& file) { return choice.left_out.contains(file.symfs_path); });
  for (const UsedFile& file : files) {
    if (file.path != "/proc/kcore") continue;
    throw BadInput(fmt::format("/proc/kcore is all of memory and cannot be bundled; {}", kRecordKernelCode));
  }

  TarWriter tar(write);
  tar.add(std::string(kManifest), bytes_of(fmt::format("{}{}{}", kVersionLine, prefer_kallsyms ? kKallsymsLine : "",
                                                       session.search_paths().guests.code ? kGuestCodeLine : "")));
  add_recording(tar, path);
  for (const UsedFile& file : files) {
    const std::string name = fmt::format("{}/{}", kSymfs, file.symfs_path);
    if (file.path.empty()) {
      tar.add(name, file.contents);
    } else {
      tar.add_file(name, file.path);
    }
  }
  tar.finish();
}

}  // namespace ptdecode

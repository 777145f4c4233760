#include "session/peek.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/statfs.h>
#include <unistd.h>

#include <algorithm>

#include "session/binaries/file_image.h"
#include "session/perfdata/storage.h"

namespace ptdecode {
namespace {

/// Such as /dev/fd/63. Unlike a named pipe, it keeps its writer when we open and close it.
bool is_nameless_pipe(const std::string& path) {
  struct statfs system {};
  return statfs(path.c_str(), &system) == 0 && system.f_type == PIPEFS_MAGIC;
}

/// tee(2) copies from one pipe to another, and leaves the bytes in the first.
ssize_t peek_pipe(int pipe, std::string& into) {
  int ends[2];
  if (pipe2(ends, O_CLOEXEC) != 0) return -1;
  const Descriptor read_end(ends[0]);
  const Descriptor write_end(ends[1]);
  const ssize_t count = TEMP_FAILURE_RETRY(tee(pipe, write_end.get(), into.size(), 0));
  return count > 0 ? read(read_end.get(), into.data(), count) : count;
}

}  // namespace

std::string peek_file(const std::string& path, size_t size) {
  if (path != "-" && !is_file(path) && !is_nameless_pipe(path)) return {};
  const Descriptor file(path == "-" ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                                    : open(path.c_str(), O_RDONLY | O_CLOEXEC));
  std::string bytes(size, '\0');
  const off_t position = lseek(file.get(), 0, SEEK_CUR);
  const ssize_t count = position < 0 ? peek_pipe(file.get(), bytes) : pread(file.get(), bytes.data(), size, position);
  bytes.resize(std::max<ssize_t>(count, 0));
  return bytes;
}

}  // namespace ptdecode

#include "session/text_file.h"

#include <fcntl.h>
#include <unistd.h>
#include <utf8.h>

#include <system_error>

#include "ptdecode/errors.h"
#include "session/perfdata/storage.h"

namespace ptdecode {
namespace {

/// Removes the text up to the first `separator`, or all of it, and the separator.
std::string_view take_until(std::string_view& text, char separator) {
  const std::string_view taken = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(taken.size() + 1, text.size()));
  return taken;
}

}  // namespace

std::string read_to_end(const std::string& path) {
  const Descriptor file(path == "-" ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                                    : open(path.c_str(), O_RDONLY | O_CLOEXEC));
  std::string bytes;
  for (char piece[1 << 16]; file.get() >= 0;) {
    const ssize_t count = read(file.get(), piece, sizeof piece);
    if (count == 0) return bytes;
    if (count > 0) bytes.append(piece, count);
    if (count < 0 && errno != EINTR) break;
  }
  const std::string cause = std::generic_category().message(errno);
  throw BadInput("cannot read " + path + ": " + cause);
}

void require_text(std::string_view bytes, const std::string& name) {
  if (bytes.find('\0') == std::string_view::npos) return;
  throw BadInput(name + " is not UTF-8 text; if it is UTF-16, convert it with iconv -f utf-16 -t utf-8");
}

void for_each_line(std::string_view text, const std::function<void(std::string_view, size_t)>& visit) {
  for (size_t number = 0; !text.empty();) {
    std::string_view rest = take_until(text, '\n');
    while (rest.ends_with('\r')) rest.remove_suffix(1);
    do {
      std::string_view line = take_until(rest, '\r');
      ++number;
      // Files that were joined have a mark on later lines too.
      if (utf8::starts_with_bom(line)) line.remove_prefix(sizeof utf8::bom);
      if (!trimmed(line).empty()) visit(line, number);
    } while (!rest.empty());
  }
}

std::string_view trimmed(std::string_view text, std::string_view blanks) {
  const size_t first = text.find_first_not_of(blanks);
  return first == std::string_view::npos ? "" : text.substr(first, text.find_last_not_of(blanks) - first + 1);
}

}  // namespace ptdecode

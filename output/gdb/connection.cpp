#include "output/gdb/connection.h"

#include <fmt/core.h>
#include <poll.h>
#include <unistd.h>

#include <charconv>
#include <numeric>
#include <system_error>

namespace ptdecode::gdb {

bool Connection::read_more() {
  char bytes[4096];
  ssize_t size = 0;
  while ((size = read(input_, bytes, sizeof bytes)) < 0) {
    if (errno != EINTR) throw std::system_error(errno, std::generic_category(), "cannot read from gdb");
  }
  unread_.append(bytes, size);
  return size != 0;
}

void Connection::write_all(std::string_view bytes) const {
  while (!bytes.empty()) {
    const ssize_t size = write(output_, bytes.data(), bytes.size());
    if (size < 0 && errno == EPIPE) return;
    if (size < 0 && errno != EINTR) throw std::system_error(errno, std::generic_category(), "cannot write to gdb");
    bytes.remove_prefix(std::max<ssize_t>(size, 0));
  }
}

// A pipe loses nothing, so checksums and acknowledgements need no checking.
std::optional<std::string> Connection::receive() {
  do {
    unread_.erase(0, unread_.find('$'));
    const size_t end = unread_.find('#');
    if (end == std::string::npos || unread_.size() < end + 3) continue;
    std::string data = unread_.substr(1, end - 1);
    unread_.erase(0, end + 3);
    if (acknowledges_) write_all("+");
    return data;
  } while (read_more());
  return std::nullopt;
}

void Connection::send(std::string_view data) {
  std::string escaped;
  for (const char byte : data) {
    const bool is_special = byte == '$' || byte == '#' || byte == '}' || byte == '*';
    if (is_special) escaped += '}';
    escaped += static_cast<char>(is_special ? byte ^ 0x20 : byte);
  }
  write_all(fmt::format("${}#{:02x}", escaped, std::accumulate(escaped.begin(), escaped.end(), 0U) & 0xff));
}

bool Connection::is_interrupted() {
  pollfd input{input_, POLLIN, 0};
  if (poll(&input, 1, 0) > 0 && !read_more()) return true;
  return std::erase(unread_, '\3') != 0;
}

std::string hex_of(std::string_view bytes) {
  std::string digits;
  for (const char byte : bytes) digits += fmt::format("{:02x}", static_cast<u8>(byte));
  return digits;
}

u64 take_hex(std::string_view& text) {
  u64 number = 0;
  const char* const end = std::from_chars(text.data(), text.data() + text.size(), number, 16).ptr;
  text.remove_prefix(std::min<size_t>(end - text.data() + 1, text.size()));
  return number;
}

std::string part_of(std::string_view document, std::string_view request) {
  request.remove_prefix(request.rfind(':') + 1);
  document.remove_prefix(std::min<u64>(take_hex(request), document.size()));
  const std::string_view part = document.substr(0, take_hex(request) / 2);  // escapes may double it
  return std::string(part.size() == document.size() ? "l" : "m").append(part);
}

}  // namespace ptdecode::gdb

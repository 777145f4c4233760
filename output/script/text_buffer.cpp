#include "output/script/text_buffer.h"

#include <algorithm>
#include <charconv>

#include "output/text/escape.h"

// clang mangles the name of this function unlike g++, which usually built libfmt 9, and so needs its own copy.
#if defined(__clang__) && FMT_VERSION < 100000
#include <fmt/format.h>
template void fmt::detail::vformat_to<char>(buffer<char>&, string_view, format_args, locale_ref);
#endif

namespace ptdecode::script {

void TextBuffer::name(std::string_view text) {
  if (is_printable(text)) return put(text);
  put(printable(text));
}

void TextBuffer::decimal(u64 value, size_t width) {
  char digits[20];
  const size_t count = put_decimal(digits, value) - digits;
  if (count < width) spaces(width - count);
  std::memcpy(room(sizeof digits), digits, sizeof digits);
  end_ += count;
}

void TextBuffer::grow(size_t more) {
  const size_t used = size();
  const size_t capacity = std::max<size_t>(2 * (used + more), kOvershoot);
  auto larger = std::make_unique_for_overwrite<char[]>(capacity + kOvershoot);
  std::copy_n(data(), used, larger.get());
  data_ = std::move(larger);
  end_ = data_.get() + used;
  limit_ = data_.get() + capacity;
}

void TextBuffer::vformat(fmt::string_view pattern, fmt::format_args args) {
  const size_t available = limit_ - end_;
  const size_t size = fmt::vformat_to_n(end_, available, pattern, args).size;
  if (size > available) fmt::vformat_to_n(room(size), size, pattern, args);
  end_ += size;
}

std::string hex_bytes(Bytes bytes, std::string_view separator) {
  std::string text;
  for (const u8 byte : bytes) text.append(separator).append({kHexDigits[byte >> 4], kHexDigits[byte & 15]});
  return text;
}

std::string c_hex(u64 value) { return value != 0 ? fmt::format("{:#x}", value) : "0"; }

}  // namespace ptdecode::script

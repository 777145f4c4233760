// Building text faster than a formatting library can: fixed-size moves that may overshoot, and no checks per field.
#pragma once

#include <fmt/core.h>

#include <bit>
#include <charconv>
#include <memory>
#include <string>

#include "decoder/bytes.h"

#ifdef __SSE2__
#include <emmintrin.h>
#endif

namespace ptdecode::script {

/// So many bytes can be read or written past the end of a TextBuffer's text.
inline constexpr size_t kOvershoot = 128;

/// Text in a TextBuffer, and so safe to read past.
struct PaddedText {
  const char* data = nullptr;
  size_t size = 0;
};

/// Copies text and returns its end. The first `kFirst` bytes are moved whatever the size, to spare a branch.
template <size_t kFirst = 64>
[[gnu::always_inline]] inline char* put_text(char* to, PaddedText text) {
  using Vector [[gnu::vector_size(32), gnu::aligned(1), gnu::may_alias]] = char;
  static_assert(kFirst <= kOvershoot);
  const auto move = [&](size_t at) {
    *reinterpret_cast<Vector*>(to + at) = *reinterpret_cast<const Vector*>(text.data + at);
  };
#pragma GCC unroll 4
  for (size_t at = 0; at < kFirst; at += 32) move(at);
  for (size_t at = kFirst; at < text.size; at += 64) [[unlikely]] {
      move(at);
      move(at + 32);
    }
  return to + text.size;
}

inline constexpr char kHexDigits[] = "0123456789abcdef";

inline unsigned hex_digits(u64 value) { return 16 - static_cast<unsigned>(std::countl_zero(value | 1)) / 4; }

/// Writes as "%16lx" does.
[[gnu::always_inline]] inline void put_address(char* to, u64 value) {
#ifdef __SSE2__
  // Subtracting these turns leading zeros into spaces.
  alignas(32) static constexpr u8 kBlanks[32] = {16, 16, 16, 16, 16, 16, 16, 16, 16, 16, 16, 16, 16, 16, 16, 16};
  const __m128i blanks = _mm_loadu_si128(reinterpret_cast<const __m128i*>(kBlanks + hex_digits(value)));
  const __m128i bytes = _mm_cvtsi64_si128(static_cast<i64>(__builtin_bswap64(value)));
  const __m128i nibbles = _mm_and_si128(_mm_unpacklo_epi8(_mm_srli_epi64(bytes, 4), bytes), _mm_set1_epi8(15));
  const __m128i letters = _mm_and_si128(_mm_cmpgt_epi8(nibbles, _mm_set1_epi8(9)), _mm_set1_epi8('a' - '0' - 10));
  const __m128i digits = _mm_add_epi8(_mm_add_epi8(nibbles, _mm_set1_epi8('0')), letters);
  _mm_storeu_si128(reinterpret_cast<__m128i*>(to), _mm_sub_epi8(digits, blanks));
#else
  for (int at = 15; at >= 0; --at, value >>= 4) to[at] = value != 0 || at == 15 ? kHexDigits[value & 15] : ' ';
#endif
}

/// The eight decimal digits of a value below 10^8, the first in the low byte.
inline u64 eight_digits(u32 value) {
  const u64 halves = value / 10000 | static_cast<u64>(value % 10000) << 32;
  const u64 hundreds = (halves * 10486 >> 20) & 0x7f0000007f;
  const u64 pairs = (halves - 100 * hundreds) << 16 | hundreds;
  const u64 tens = (pairs * 103 >> 10) & 0x000f000f000f000f;
  return (pairs - 10 * tens) << 8 | tens | 0x3030303030303030;
}

/// Writes as "%lu" does, and returns the end. It needs room for 20 bytes.
inline char* put_decimal(char* to, u64 value) {
  if (value < 100) {
    const size_t two = value >= 10 ? 1 : 0;
    to[0] = static_cast<char>('0' + value / 10);
    to[two] = static_cast<char>('0' + value % 10);
    return to + 1 + two;
  }
  if (value >= 100'000'000) [[unlikely]] {
    return std::to_chars(to, to + 20, value).ptr;
  }
  const u64 digits = eight_digits(value);
  const unsigned zeros = std::countr_zero((digits ^ 0x3030303030303030) | u64{1} << 56) / 8;
  const u64 text = digits >> 8 * zeros;
  std::memcpy(to, &text, sizeof text);
  return to + sizeof text - zeros;
}

class TextBuffer {
 public:
  TextBuffer() { grow(0); }

  const char* data() const { return data_.get(); }
  size_t size() const { return end_ - data_.get(); }
  std::string_view view() const { return {data(), size()}; }
  PaddedText padded() const { return {data(), size()}; }
  void clear() { end_ = data_.get(); }

  /// Where to write `size` bytes, and overshoot. `set_end` then makes them part of the text.
  char* room(size_t size) {
    if (end_ + size > limit_) [[unlikely]] {
      grow(size);
    }
    return end_;
  }
  void set_end(char* end) { end_ = end; }

  void put(char c) {
    *room(1) = c;
    ++end_;
  }
  void put(std::string_view text) {
    if (!text.empty()) std::memcpy(room(text.size()), text.data(), text.size());
    end_ += text.size();
  }
  void put(PaddedText text) { end_ = put_text(room(text.size), text); }
  void spaces(size_t count) {
    std::memset(room(count), ' ', count);
    end_ += count;
  }

  /// A name from a trace or a binary.
  void name(std::string_view text);

  /// As "%16lx".
  void address(u64 value) {
    put_address(room(16), value);
    end_ += 16;
  }

  /// As "0x%lx".
  void hex(u64 value) {
    put("0x");
    const unsigned digits = hex_digits(value);
    put_address(room(16), value << (64 - 4 * digits));
    if (value == 0) *end_ = '0';
    end_ += digits;
  }

  /// As "%*lu".
  void decimal(u64 value, size_t width = 0);

  template <class... Args>
  void format(fmt::format_string<Args...> pattern, Args&&... args) {
    vformat(pattern, fmt::make_format_args(args...));
  }

 private:
  [[gnu::noinline]] void grow(size_t more);
  void vformat(fmt::string_view pattern, fmt::format_args args);

  std::unique_ptr<char[]> data_;
  char* end_ = nullptr;
  char* limit_ = nullptr;  ///< kOvershoot before the end of the allocation
};

/// As C's "%#lx", which gives zero no prefix.
std::string c_hex(u64 value);

/// Two digits for each byte, each pair after `separator`.
std::string hex_bytes(Bytes bytes, std::string_view separator = "");

}  // namespace ptdecode::script

// Integer names, and the one checked reader through which untrusted bytes are parsed.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <string_view>
#include <type_traits>

namespace ptdecode {

using u8 = std::uint8_t;
using u16 = std::uint16_t;
using u32 = std::uint32_t;
using u64 = std::uint64_t;
using i8 = std::int8_t;
using i16 = std::int16_t;
using i32 = std::int32_t;
using i64 = std::int64_t;
using Bytes = std::span<const u8>;

inline constexpr u64 kNever = ~u64{0};

/// A little-endian value at any alignment. The caller has checked the bounds.
template <class T>
T load(const u8* at) {
  static_assert(std::is_trivially_copyable_v<T>);
  T value;
  std::memcpy(&value, at, sizeof value);
  return value;
}

inline Bytes bytes_of(std::string_view text) { return {reinterpret_cast<const u8*>(text.data()), text.size()}; }

template <class T>
Bytes bytes_of(std::span<const T> values) {
  return {reinterpret_cast<const u8*>(values.data()), values.size_bytes()};
}

/// Reads little-endian fields in order. Reading past the end yields zeros and makes `ok()` false for good, so a
/// parser checks once, after its last field.
class ByteReader {
 public:
  explicit ByteReader(Bytes bytes) : rest_(bytes) {}

  bool ok() const { return ok_; }
  size_t left() const { return rest_.size(); }
  Bytes rest() const { return rest_; }

  Bytes take(u64 size) {
    if (size > rest_.size()) {
      ok_ = false;
      rest_ = {};
      return {};
    }
    const Bytes taken = rest_.first(size);
    rest_ = rest_.subspan(size);
    return taken;
  }

  void skip(u64 size) { take(size); }

  template <class T>
  T read() {
    const Bytes bytes = take(sizeof(T));
    return bytes.empty() ? T{} : load<T>(bytes.data());
  }

  /// A field of `size` bytes that holds text up to its first NUL.
  std::string_view text(u64 size) {
    const Bytes bytes = take(size);
    const std::string_view all(reinterpret_cast<const char*>(bytes.data()), bytes.size());
    return all.substr(0, all.find('\0'));
  }

 private:
  Bytes rest_;
  bool ok_ = true;
};

}  // namespace ptdecode

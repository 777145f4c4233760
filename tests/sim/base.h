// What every part of the simulator uses: failure, random numbers, byte buffers and files.
#pragma once

#include <fmt/core.h>

#include <cmath>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <span>
#include <stdexcept>
#include <string_view>
#include <vector>

namespace ptdecode::sim {

namespace fs = std::filesystem;

constexpr uint64_t kNever = ~uint64_t{0};
constexpr uint64_t kPageSize = 4096;

template <class... Args>
[[noreturn]] void fail(fmt::format_string<Args...> format, Args&&... args) {
  throw std::runtime_error(fmt::format(format, std::forward<Args>(args)...));
}

constexpr uint64_t align_up(uint64_t value, uint64_t unit) { return (value + unit - 1) / unit * unit; }

// SplitMix64. The standard distributions differ between libraries, and a seed must mean one recording.
// For the same reason, never draw twice in one expression: compilers differ in which they evaluate first.
class Random {
 public:
  explicit Random(uint64_t seed) : state_(seed) {}

  uint64_t next() {
    uint64_t z = state_ += 0x9e3779b97f4a7c15;
    z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
    z = (z ^ z >> 27) * 0x94d049bb133111eb;
    return z ^ z >> 31;
  }
  uint64_t below(uint64_t limit) { return next() % limit; }
  uint64_t between(uint64_t low, uint64_t high) { return low + below(high - low + 1); }
  bool percent(uint64_t chance) { return below(100) < chance; }
  uint64_t exponential(uint64_t mean) {
    return 1 + static_cast<uint64_t>(-std::log(static_cast<double>(below(1 << 30) + 1) / (1 << 30)) * mean);
  }

 private:
  uint64_t state_;
};

// A buffer that is built by appending little-endian fields.
struct Bytes : std::vector<uint8_t> {
  Bytes& field(uint64_t value, int size) {
    for (; size != 0; size--, value >>= 8) push_back(static_cast<uint8_t>(value));
    return *this;
  }
  Bytes& u8(uint64_t value) { return field(value, 1); }
  Bytes& u16(uint64_t value) { return field(value, 2); }
  Bytes& u32(uint64_t value) { return field(value, 4); }
  Bytes& u64(uint64_t value) { return field(value, 8); }
  Bytes& fill(size_t count, uint8_t value = 0) {
    resize(size() + count, value);
    return *this;
  }
  Bytes& pad(size_t unit, uint8_t value = 0) { return fill(align_up(size(), unit) - size(), value); }
  Bytes& add(std::span<const uint8_t> bytes) {
    for (uint8_t byte : bytes) push_back(byte);
    return *this;
  }
  Bytes& chars(std::string_view text) { return add({reinterpret_cast<const uint8_t*>(text.data()), text.size()}); }
  // Adds a terminator, then pads the text to a multiple of `unit` bytes.
  Bytes& text(std::string_view text, size_t unit = 1) {
    return chars(text).fill(align_up(text.size() + 1, unit) - text.size());
  }
  template <class T>
  Bytes& object(const T& value) {
    return add({reinterpret_cast<const uint8_t*>(&value), sizeof value});
  }
};

template <class T = uint8_t>
std::vector<T> read_file(const fs::path& path) {
  std::ifstream in(path, std::ios::binary);
  if (!in) fail("cannot read {}", path.string());
  std::vector<T> data(fs::file_size(path) / sizeof(T));
  in.read(reinterpret_cast<char*>(data.data()), data.size() * sizeof(T));
  return data;
}

// The stream throws when a write fails.
inline std::ofstream create_file(const fs::path& path) {
  fs::create_directories(path.parent_path());
  std::ofstream out(path, std::ios::binary);
  if (!out) fail("cannot write {}", path.string());
  out.exceptions(std::ios::badbit | std::ios::failbit);
  return out;
}

inline void write_file(const fs::path& path, std::span<const uint8_t> bytes) {
  create_file(path).write(reinterpret_cast<const char*>(bytes.data()), bytes.size()).flush();
}

}  // namespace ptdecode::sim

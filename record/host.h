// What /proc and /sys tell of the machine.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "decoder/bytes.h"

namespace ptdecode::recorder {

class Host {
 public:
  /// `root` is the folder with proc and sys; only tests give one.
  explicit Host(std::string root = "") : root_(std::move(root)) {}

  /// Without the white space at its ends; empty if the file cannot be read.
  std::string text(const std::string& path) const;

  /// Nothing if the file does not start with one. With base 0, a prefix tells the base.
  std::optional<i64> number(const std::string& path, int base = 0) const;

  /// The names in a folder, in order.
  std::vector<std::string> entries(const std::string& folder) const;

  std::vector<i32> online_cpus() const;
  bool is_virtual_machine() const;

  /// The first value of a field in /proc/cpuinfo.
  std::string cpu_field(std::string_view name) const;

  /// As perf's header has it: "GenuineIntel,6,85,7", or Arm's MIDR.
  std::string cpuid() const;

  /// Whether the kernel is of this version or a later one.
  bool has_linux(int major, int minor) const;

 private:
  std::string root_;
};

/// Reads the kernel's form of a set of numbers, such as "0-3,8".
std::vector<i32> parse_number_list(const std::string& text);

}  // namespace ptdecode::recorder

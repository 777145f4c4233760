#include "record/host.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstdio>
#include <filesystem>
#include <sstream>

#include "record/recorder.h"
#include "session/binaries/file_image.h"
#include "session/text_file.h"

namespace ptdecode::recorder {

std::string Host::text(const std::string& path) const {
  return std::string(trimmed(read_whole_file(root_ + path), " \t\n"));
}

std::optional<i64> Host::number(const std::string& path, int base) const {
  const std::string digits = text(path);
  char* end = nullptr;
  const auto value = static_cast<i64>(std::strtoull(digits.c_str(), &end, base));
  return end == digits.c_str() ? std::nullopt : std::optional(value);
}

std::vector<std::string> Host::entries(const std::string& folder) const {
  std::vector<std::string> names;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(root_ + folder, error), end; !error && entry != end;
       entry.increment(error)) {
    names.push_back(entry->path().filename());
  }
  std::ranges::sort(names);
  return names;
}

std::vector<i32> Host::online_cpus() const {
  std::vector<i32> cpus = parse_number_list(text("/sys/devices/system/cpu/online"));
  if (cpus.empty()) throw Refusal("cannot read /sys/devices/system/cpu/online; recording needs /sys and /proc mounted");
  return cpus;
}

bool Host::is_virtual_machine() const {
  if ((cpu_field("flags") + " ").find(" hypervisor ") != std::string::npos) return true;
  // Arm has no such flag.
  const std::string product = text("/sys/class/dmi/id/product_name");
  return !text("/sys/hypervisor/type").empty() || product.find("Virtual Machine") != std::string::npos;
}

std::string Host::cpu_field(std::string_view name) const {
  std::istringstream lines(text("/proc/cpuinfo"));
  for (std::string line; std::getline(lines, line);) {
    const size_t colon = line.find(':');
    const std::string_view view = line;
    if (colon != std::string::npos && trimmed(view.substr(0, colon)) == name) {
      return std::string(trimmed(view.substr(colon + 1)));
    }
  }
  return {};
}

std::string Host::cpuid() const {
  const std::string vendor = cpu_field("vendor_id");
  if (vendor.empty()) return text("/sys/devices/system/cpu/cpu0/regs/identification/midr_el1");
  return fmt::format("{},{},{},{}", vendor, cpu_field("cpu family"), cpu_field("model"), cpu_field("stepping"));
}

bool Host::has_linux(int major, int minor) const {
  std::pair<int, int> version;
  char dot = 0;
  std::istringstream(text("/proc/sys/kernel/osrelease")) >> version.first >> dot >> version.second;
  return version >= std::pair(major, minor);
}

std::vector<i32> parse_number_list(const std::string& text) {
  std::vector<i32> numbers;
  std::istringstream ranges(text);
  for (std::string range; std::getline(ranges, range, ',');) {
    i32 first = 0;
    i32 last = 0;
    const int found = std::sscanf(range.c_str(), "%d-%d", &first, &last);
    if (found < 1) continue;
    for (i32 number = first; number <= (found == 2 ? last : first); ++number) numbers.push_back(number);
  }
  return numbers;
}

}  // namespace ptdecode::recorder

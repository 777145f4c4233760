#include "session/perfdata/tracepoints.h"

#include <charconv>

namespace ptdecode {
namespace {

std::string_view take_terminated_string(ByteReader& reader) {
  const std::string_view text = ByteReader(reader.rest()).text(reader.left());
  reader.skip(text.size() + 1);
  return text;
}

std::string_view take_file(ByteReader& reader) { return reader.text(reader.read<u64>()); }

/// The rest of the line on which `label` first occurs.
std::string_view after(std::string_view text, std::string_view label) {
  const size_t at = text.find(label);
  if (at == std::string_view::npos) return "";
  text.remove_prefix(at + label.size());
  return text.substr(0, text.find('\n'));
}

std::optional<u64> leading_number(std::string_view text) {
  u64 value = 0;
  if (std::from_chars(text.data(), text.data() + text.size(), value).ec != std::errc()) return std::nullopt;
  return value;
}

}  // namespace

std::optional<u64> TracepointFormat::offset_of(std::string_view field) const {
  return leading_number(after(after(text, " " + std::string(field) + ";"), "offset:"));
}

std::vector<TracepointFormat> parse_tracepoints(Bytes tracing_data) {
  ByteReader reader(tracing_data);
  take_terminated_string(reader);  // magic and version
  reader.skip(6);                  // byte order, size of a long, size of a page
  for (int header = 0; header < 2; ++header) {
    take_terminated_string(reader);
    take_file(reader);
  }
  for (auto ftrace = reader.read<u32>(); ftrace != 0 && reader.ok(); --ftrace) take_file(reader);

  std::vector<TracepointFormat> formats;
  for (auto systems = reader.read<u32>(); systems != 0 && reader.ok(); --systems) {
    constexpr size_t kLongestName = 255;
    const std::string system(take_terminated_string(reader).substr(0, kLongestName));
    for (auto count = reader.read<u32>(); count != 0 && reader.ok(); --count) {
      const std::string_view text = take_file(reader);
      if (const auto id = leading_number(after(text, "ID: "))) {
        formats.push_back({*id, system + ":" + std::string(after(text, "name: ")), text});
      }
    }
  }
  return formats;
}

}  // namespace ptdecode

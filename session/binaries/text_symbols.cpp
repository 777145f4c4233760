#include "session/binaries/text_symbols.h"

#include <elf.h>

#include <algorithm>
#include <charconv>

namespace ptdecode {
namespace {

/// Ends each line with a NUL, so that its tail can serve as a name.
template <class Visit>
void for_each_line(std::string& text, Visit visit) {
  for (size_t at = 0; at < text.size();) {
    const size_t end = std::min(text.find('\n', at), text.size());
    text[end] = '\0';
    visit(std::string_view(text).substr(at, end - at));
    at = end + 1;
  }
}

/// Takes a hexadecimal number and the space after it.
bool take_hex(std::string_view& line, u64& value) {
  if (line.starts_with("0x")) line.remove_prefix(2);
  const auto [end, error] = std::from_chars(line.data(), line.data() + line.size(), value, 16);
  line.remove_prefix(end - line.data());
  if (error != std::errc() || !line.starts_with(' ')) return false;
  line.remove_prefix(1);
  return true;
}

}  // namespace

Kallsyms::Kallsyms(std::string text) : text_(std::move(text)) {
  for_each_line(text_, [&](std::string_view line) {
    u64 address = 0;
    if (!take_hex(line, address) || address == 0 || line.size() < 3 || line[1] != ' ') return;
    std::string_view module;
    if (const size_t tab = line.find('\t'); tab != std::string_view::npos) {
      module = line.substr(tab + 1);
      text_[&line[tab] - text_.data()] = '\0';
    }
    entries_.push_back({address, &line[2], module, line[0]});
  });
}

std::optional<u64> Kallsyms::address_of(std::string_view name) const {
  const auto found = std::find_if(entries_.begin(), entries_.end(), [&](const Entry& e) { return e.name == name; });
  return found == entries_.end() ? std::nullopt : std::optional(found->address);
}

SymbolList Kallsyms::symbols(std::optional<std::string_view> module, u64 shift) const {
  SymbolList list;
  for (const Entry& entry : entries_) {
    if (module && entry.module != *module) continue;
    if (std::string_view("TtWwDdBb").find(entry.type) == std::string_view::npos || entry.name[0] == '$') continue;
    const u8 binding = entry.type == 'W' ? STB_WEAK : entry.type < 'a' ? STB_GLOBAL : STB_LOCAL;
    list.add({entry.address + shift, entry.address + shift, entry.name, binding});
  }
  list.settle();
  return list;
}

SymbolList perf_map_symbols(std::string& text) {
  SymbolList list;
  for_each_line(text, [&](std::string_view line) {
    u64 start = 0;
    u64 size = 0;
    if (take_hex(line, start) && take_hex(line, size) && !line.empty()) {
      list.add({.start = start, .end = start + size, .name = line.data(), .binding = STB_GLOBAL, .sized = true});
    }
  });
  return list;
}

}  // namespace ptdecode

#include "session/binaries/text_symbols.h"

#include <elf.h>

#include <algorithm>
#include <charconv>

#include "session/text_file.h"

namespace ptdecode {
namespace {

/// Takes the characters up to the next blank, and the blanks after them.
std::string_view take_word(std::string_view& line) {
  const auto is_blank = [](char c) { return c == ' ' || c == '\t'; };
  const char* start = std::find_if_not(line.begin(), line.end(), is_blank);
  const char* end = std::find_if(start, line.end(), is_blank);
  line = {std::find_if_not(end, line.end(), is_blank), line.end()};
  return {start, end};
}

std::optional<u64> take_hex(std::string_view& line) {
  std::string_view word = take_word(line);
  if (word.starts_with("0x") || word.starts_with("0X")) word.remove_prefix(2);
  u64 value = 0;
  const auto [end, error] = std::from_chars(word.begin(), word.end(), value, 16);
  return error == std::errc() && end == word.end() ? std::optional(value) : std::nullopt;
}

/// Makes a C string of `name`, a part of `text`, by overwriting the byte after it.
const char* terminated(std::string& text, std::string_view name) {
  text[name.end() - text.data()] = '\0';
  return name.data();
}

}  // namespace

Kallsyms::Kallsyms(std::string text) : text_(std::move(text)) {
  for_each_line(text_, [&](std::string_view line, size_t /*number*/) {
    const u64 address = take_hex(line).value_or(0);
    const std::string_view type = take_word(line);
    const std::string_view name = take_word(line);
    const std::string_view module = take_word(line);
    if (address == 0 || type.size() != 1 || name.empty()) return;
    entries_.push_back({address, terminated(text_, name), module, type[0]});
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
  for_each_line(text, [&](std::string_view line, size_t /*number*/) {
    const std::optional<u64> start = take_hex(line);
    const std::optional<u64> size = take_hex(line);
    if (!start || !size || line.empty()) return;
    list.add(
        {.start = *start, .end = *start + *size, .name = terminated(text, line), .binding = STB_GLOBAL, .sized = true});
  });
  return list;
}

}  // namespace ptdecode

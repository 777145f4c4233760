#include "output/cursor/code_table.h"

#include <fmt/core.h>

#include "analysis/common/function_name.h"
#include "ptdecode/text.h"
#include "session/phrases.h"

namespace ptdecode {
namespace {

constexpr size_t kFunctionWidth = 40;
constexpr size_t kSourceWidth = 100;

std::string function_text(const NamedCode& code) {
  if (code.function.empty()) return code.binary.empty() ? fmt::format("{:#x}", code.address) : "[unknown]";
  return printable(short_name(code.function, kFunctionWidth));
}

std::string place_text(const NamedCode& code) {
  if (code.line == 0) return printable(code.binary);
  return fmt::format("{}:{}", printable(file_name_of(code.file)), code.line);
}

std::string cut_to_width(std::string text) {
  if (text.size() <= kSourceWidth) return text;
  size_t end = kSourceWidth - 3;
  while ((text[end] & 0xc0) == 0x80 && end != 0) --end;  // not within a character
  return text.replace(end, text.npos, "...");
}

}  // namespace

std::string code_in_prose(const NamedCode& code) {
  return code.binary.empty() ? function_text(code) : fmt::format("{} ({})", function_text(code), place_text(code));
}

std::string thread_in_prose(const CursorThread& thread) {
  const std::string name = fmt::format("Thread {} ({})", thread.tid, printable(thread.comm));
  if (thread.tid > 0)
    return thread.pid == thread.tid || thread.pid < 0 ? name : fmt::format("{} of process {}", name, thread.pid);
  const i64 cpu = (thread.id >> 32) - 2;  // see thread_key
  return cpu < 0 ? name : fmt::format("{} on cpu {}", name, cpu);
}

void CodeTable::add(std::string margin, const NamedCode& code) {
  const std::string* const source = code.line != 0 ? sources_.line(code.file, code.line) : nullptr;
  rows_.push_back({margin.append(function_text(code)), place_text(code),
                   source != nullptr ? cut_to_width(source_excerpt(*source)) : ""});
}

void CodeTable::add_stack(const std::vector<NamedCode>& stack, size_t most) {
  const size_t outer = most / 4;
  for (size_t index = 0; index < stack.size(); ++index) {
    if (stack.size() > most && index + outer + 1 == most) {
      const size_t skipped = stack.size() - outer - index;
      add_note(fmt::format("... {} frames", skipped));
      index += skipped - 1;
      continue;
    }
    add(fmt::format("#{:<3}", index), stack[index]);
    if (stack[index].inlined) rows_.back().start += " (inlined)";
  }
}

std::string CodeTable::text() const {
  size_t start_width = 0;
  size_t place_width = 0;
  for (const Row& row : rows_) {
    if (!row.place.empty()) start_width = std::max(start_width, row.start.size());
    place_width = std::max(place_width, row.place.size());
  }
  std::string text;
  for (const Row& row : rows_) {
    text += fmt::format("  {:<{}}  {:<{}}  {}", row.start, start_width, row.place, place_width, row.source);
    text.erase(text.find_last_not_of(' ') + 1).push_back('\n');
  }
  return text;
}

}  // namespace ptdecode

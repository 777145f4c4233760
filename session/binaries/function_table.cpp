#include "session/binaries/function_table.h"

#include <fmt/format.h>

#include <algorithm>

#include "session/binaries/unwind.h"

namespace ptdecode {
namespace {

/// No function reaches from one of these into the next.
std::vector<CodeSegment> code_of(const FunctionTable::Sources& sources) {
  if (!sources.layout) return {{0, 0, kNever}};
  std::vector<CodeSegment> code;
  for (const ElfSection& section : sources.layout->sections()) {
    const std::optional<u64> offset = sources.binary.offset_of(section.address);
    if (section.is_code() && offset) code.push_back({*offset, section.address, section.size});
  }
  return code.empty() || sources.layout->is_relocatable() ? sources.binary.code_segments() : code;
}

}  // namespace

FunctionTable::FunctionTable(const Sources& sources) : symbols_(sources.symbols) {
  const std::vector<CodeSegment> code = code_of(sources);
  fill(stubs(sources), code);
  fill(symbols(true), code);
  if (sources.layout) fill(unwound(sources), code);
  fill(symbols(false), code);
}

std::vector<FunctionTable::Entry> FunctionTable::stubs(const Sources& sources) {
  std::vector<Entry> found;
  for (const PltStub& stub : sources.plt.stubs()) {
    found.push_back({stub.start, stub.end, names_.size(), Origin::Stub});
    names_.push_back(stub.name);
  }
  return found;
}

std::vector<FunctionTable::Entry> FunctionTable::symbols(bool sized) const {
  std::vector<Entry> found;
  for (size_t i = 0; i < symbols_.size(); ++i) {
    const RawSymbol& symbol = symbols_.raw(i);
    if (symbol.sized == sized && !symbol.plt && *symbol.name != '\0') {
      found.push_back({symbol.start, symbol.end, i, Origin::Symbol});
    }
  }
  return found;
}

std::vector<FunctionTable::Entry> FunctionTable::unwound(const Sources& sources) {
  const std::vector<Entry> labels = symbols(false);
  std::vector<Entry> found;
  for (const AddressRange& range : unwind_ranges(*sources.layout)) {
    const std::optional<u64> start = sources.binary.offset_of(range.start);
    if (!start || range.end <= range.start || entry_at(*start)) continue;
    const u64 end = *start + std::min(range.end - range.start, kNever - *start);
    const auto label = std::partition_point(labels.begin(), labels.end(), [&](auto& l) { return l.start < *start; });
    if (label != labels.end() && label->start == *start) {
      found.push_back({*start, end, label->name, Origin::Symbol});
    } else {
      found.push_back({*start, end, names_.size(), Origin::Unwind});
      names_.push_back(fmt::format("{}+{:#x}", sources.binary.short_name(), range.start));
    }
  }
  return found;
}

/// Adds the candidates that start in code that no entry covers, each up to the next entry at most.
void FunctionTable::fill(std::vector<Entry> candidates, const std::vector<CodeSegment>& code) {
  const auto by_start = [](const Entry& a, const Entry& b) { return a.start < b.start; };
  std::stable_sort(candidates.begin(), candidates.end(), by_start);
  std::vector<Entry> merged;
  merged.reserve(entries_.size() + candidates.size());
  auto next = entries_.begin();
  for (Entry& candidate : candidates) {
    while (next != entries_.end() && next->start <= candidate.start) merged.push_back(*next++);
    const auto home =
        std::find_if(code.begin(), code.end(), [&](auto& part) { return candidate.start - part.offset < part.size; });
    if (home == code.end() || (!merged.empty() && merged.back().end > candidate.start)) continue;
    candidate.end = std::min({candidate.end, home->offset + home->size, next == entries_.end() ? kNever : next->start});
    if (candidate.end > candidate.start) merged.push_back(candidate);
  }
  merged.insert(merged.end(), next, entries_.end());
  entries_ = std::move(merged);
}

const FunctionTable::Entry* FunctionTable::entry_at(u64 offset) const {
  const auto after = std::partition_point(entries_.begin(), entries_.end(), [&](auto& e) { return e.start <= offset; });
  return after != entries_.begin() && offset < after[-1].end ? &after[-1] : nullptr;
}

Function FunctionTable::function(const Entry& entry) const {
  return {entry.start, entry.end, entry.origin == Origin::Symbol ? symbols_.name(entry.name) : names_[entry.name],
          entry.origin == Origin::Stub};
}

Function FunctionTable::find(u64 offset) const {
  const Entry* entry = entry_at(offset);
  return entry ? function(*entry) : Function{};
}

std::vector<Function> FunctionTable::all() const {
  std::vector<Function> functions;
  functions.reserve(entries_.size());
  for (const Entry& entry : entries_) functions.push_back(function(entry));
  return functions;
}

}  // namespace ptdecode

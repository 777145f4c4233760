#include "analysis/cursor/named_code.h"

namespace ptdecode {

std::vector<NamedCode> name_code(const Session& session, AddressSpace space, u64 address) {
  const Mapping* const mapping = session.timeline().find(static_cast<SpaceId>(space), address);
  if (mapping == nullptr) return {{address}};
  const Binary& binary = binary_of(*mapping);
  const u64 offset = mapping->offset_of(address);
  std::vector<NamedCode> names;
  for (const SourceLine& line : binary.lines(offset)) {
    names.push_back({address, binary.short_name(), line.function, line.file, line.line, true});
  }
  if (names.empty()) names.push_back({address, binary.short_name()});
  names.back().inlined = false;
  if (const Function function = binary.function(offset)) {
    names.back().function = function.name;
    names.back().stub = function.stub;
  }
  return names;
}

std::vector<NamedCode> name_stack(const Session& session, const Cursor& cursor, u64 address) {
  std::vector<NamedCode> stack;
  for (const CursorFrame& frame : cursor.stack()) {
    if (frame.address == 0) {
      stack.push_back({.function = frame.function});
      continue;
    }
    // A return address can be on the next line, or past the function's end.
    const u64 at = stack.empty() && address != 0 ? address : frame.address - u64{frame.calls};
    std::ranges::copy(name_code(session, cursor.place().space, at), std::back_inserter(stack));
  }
  return stack;
}

}  // namespace ptdecode

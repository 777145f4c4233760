#include "analysis/stacks/function_names.h"

namespace ptdecode {

FunctionNames::FunctionNames(const Filter& filter) {
  for (const char* name : {"[untraced]", "[off cpu]", "[lost trace]"}) {
    infos_.push_back({name, "", Role::Unknown, filter.dsos.empty() && filter.symbols.empty()});
  }
  lines_.push_back({});
}

size_t FunctionNames::Hash::operator()(const LineKey& key) const {
  const auto& [function, caller, file, number] = key;
  return (u64{function} << 32 | caller) * 0x9e3779b97f4a7c15 + reinterpret_cast<uintptr_t>(file) * 31 + number;
}

LineId FunctionNames::intern_line(FunctionId function, LineId caller, std::string_view file, u32 number) {
  const std::lock_guard lock(mutex_);
  auto stored = files_.find(file);
  if (stored == files_.end()) stored = files_.emplace(file).first;
  const auto [known, added] = line_ids_.try_emplace({function, caller, stored->data(), number}, lines_.size());
  if (added) {
    const bool inlined = caller != 0;
    lines_.push_back({function, caller, *stored, number, inlined ? lines_[caller].depth + 1 : 0,
                      inlined ? lines_[caller].outermost : known->second});
  }
  return known->second;
}

}  // namespace ptdecode

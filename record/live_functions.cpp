#include "record/live_functions.h"

#include <algorithm>
#include <map>
#include <unordered_set>

#include "ptdecode/errors.h"
#include "record/live_process.h"
#include "session/binaries/file_image.h"
#include "session/binaries/text_symbols.h"

namespace ptdecode::recorder {
namespace {

struct PlacedSymbol {
  Symbol symbol;
  const LiveMapping* mapping = nullptr;  ///< null in the kernel
};

std::unique_ptr<Binary> binary_if_elf(const std::string& path) {
  try {
    return path.empty() ? nullptr : open_binary(path);
  } catch (const BadInput&) {
    return nullptr;  // the code of a JIT compiler, perhaps
  }
}

}  // namespace

std::vector<LiveFunction> find_live_functions(const std::vector<std::string>& patterns, i32 pid, bool in_kernel,
                                              const FunctionChooser& choose) {
  if (patterns.empty()) return {};
  std::vector<PlacedSymbol> symbols;
  std::vector<std::unique_ptr<Binary>> binaries;  // they hold the names
  const std::vector<LiveMapping> mappings = mappings_of(pid);
  for (const LiveMapping& mapping : mappings) {
    std::unique_ptr<Binary> binary = binary_if_elf(reachable_path(pid, mapping));
    if (!binary) continue;
    for (const Symbol& symbol : binary->all_symbols()) {
      const bool is_mapped = symbol.start - mapping.offset < mapping.end - mapping.start;
      if (is_mapped && !symbol.name.ends_with("@plt")) symbols.push_back({symbol, &mapping});
    }
    binaries.push_back(std::move(binary));
  }
  const Kallsyms kallsyms(in_kernel ? read_whole_file("/proc/kallsyms") : "");
  const SymbolTable kernel(kallsyms.symbols(std::nullopt, 0));
  for (const Symbol& symbol : kernel.all()) symbols.push_back({symbol});

  std::vector<std::string_view> names(symbols.size());
  std::ranges::transform(symbols, names.begin(), [](const PlacedSymbol& placed) { return placed.symbol.name; });
  std::unordered_set<std::string_view> chosen;
  for (const std::string& pattern : patterns) {
    for (const std::string_view name : choose(pattern, names)) chosen.insert(name);
  }

  std::vector<LiveFunction> functions;
  for (const auto& [symbol, mapping] : symbols) {
    if (!chosen.contains(symbol.name)) continue;
    const u64 address = mapping != nullptr ? mapping->start + symbol.start - mapping->offset : symbol.start;
    if (std::ranges::count(functions, address, &LiveFunction::address) != 0) continue;
    functions.push_back({std::string(symbol.name), address, symbol.end - symbol.start,
                         mapping != nullptr ? mapping->path : "", symbol.start});
  }
  return functions;
}

}  // namespace ptdecode::recorder

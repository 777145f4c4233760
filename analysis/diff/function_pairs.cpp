#include "analysis/diff/function_pairs.h"

#include <fmt/core.h>

#include "analysis/diff/likeness.h"

namespace ptdecode::diffing {
namespace {

std::vector<const FunctionInfo*> binaries_of(const MeasuredRun& run) {
  std::vector<const FunctionInfo*> binaries;
  for (const FunctionId id : run.functions) {
    if (binaries.empty() || binaries.back()->path != run.names[id].path) binaries.push_back(&run.names[id]);
  }
  return binaries;
}

/// Versions and process ids are in the names of libraries and of generated code.
std::string without_digits(std::string text) {
  std::erase_if(text, [](char letter) { return (letter >= '0' && letter <= '9') || letter == '.'; });
  return text;
}

/// An instruction of each function that ran, by its id.
std::vector<annotating::CodePoint> instruction_of_each(const MeasuredRun& run) {
  std::vector<annotating::CodePoint> points(run.names.size());
  for (const auto* functions : {&run.code->functions, &run.code->filtered_out}) {
    for (const annotating::FunctionCounts& function : *functions) {
      const annotating::BlockCounts& part = function.blocks.front();
      const Block& block = run.code->blocks[part.edge];
      points[function.id] = {part.binary, part.offset + block.start_of(part.first), block.isa()};
    }
  }
  return points;
}

}  // namespace

FunctionPairs::FunctionPairs(const MeasuredRuns& runs)
    : runs_(runs),
      binaries_{binaries_of(*runs.before), binaries_of(*runs.after)},
      binary_pairs_(pair_binaries()),
      functions_(runs.before->functions.size(), runs.after->functions.size()) {
  pair_named_functions();
  pair_stripped_functions();
}

Pairing FunctionPairs::pair_binaries() const {
  Pairing pairs(binaries_.before.size(), binaries_.after.size());
  const auto pair_by = [&](const auto& key_of) {
    pairs.pair_by([&](Side side, size_t binary) { return std::string(key_of(*side_of(binaries_, side)[binary])); });
  };
  pair_by([](const FunctionInfo& info) { return info.build_id; });
  pair_by([](const FunctionInfo& info) { return ':' + info.path; });
  pair_by([](const FunctionInfo& info) { return info.binary; });
  pair_by([](const FunctionInfo& info) { return without_digits(info.binary); });
  // Such as server-old and server-new.
  pair_by([](const FunctionInfo& info) {
    const bool is_program = info.path.starts_with('/') && info.binary.find(".so") == std::string::npos;
    return is_program ? "program" : "";
  });
  return pairs;
}

size_t FunctionPairs::binary_index(Side side, const FunctionInfo& function) const {
  const std::vector<const FunctionInfo*>& binaries = side_of(binaries_, side);
  const auto found = std::ranges::lower_bound(binaries, function.path, {}, &FunctionInfo::path);
  return found != binaries.end() && (*found)->path == function.path ? found - binaries.begin() : Pairing::kNone;
}

std::string FunctionPairs::binary_key(Side side, const FunctionInfo& function) const {
  const size_t binary = binary_index(side, function);
  return (binary != Pairing::kNone ? std::to_string(binary_pairs_.number(side, binary)) : function.path) + ' ';
}

bool FunctionPairs::is_same_build(Side side, const FunctionInfo& function) const {
  const size_t binary = binary_index(side, function);
  const size_t partner = binary != Pairing::kNone ? binary_pairs_.partner(side, binary) : Pairing::kNone;
  return partner != Pairing::kNone && !function.build_id.empty() &&
         side_of(binaries_, side == kOld ? kNew : kOld)[partner]->build_id == function.build_id;
}

void FunctionPairs::pair_named_functions() {
  const auto pair_by = [&](bool in_binary, const auto& name_of) {
    functions_.pair_by([&](Side side, size_t function) {
      const FunctionInfo& info = info_of(side, function);
      if (info.is_stripped() || (!in_binary && info.role == Role::Unknown)) return std::string();
      return (in_binary ? binary_key(side, info) : "").append(name_of(info.name));
    });
  };
  pair_by(true, std::identity());
  pair_by(true, [](std::string_view name) {
    const std::string_view source = source_name(name);
    return std::string(source) + without_digits(std::string(name.substr(source.size())));
  });
  pair_by(true, source_name);
  pair_by(false, source_name);
}

/// Their names are only addresses, which count only in the same build.
void FunctionPairs::pair_stripped_functions() {
  const auto pair_by = [&](const auto& key_of) {
    functions_.pair_by([&](Side side, size_t function) {
      const FunctionInfo& info = info_of(side, function);
      const std::string key = info.is_stripped() ? key_of(side, function, info) : "";
      return key.empty() ? key : binary_key(side, info) + key;
    });
  };
  pair_by([&](Side side, size_t, const FunctionInfo& info) {
    return is_same_build(side, info) ? info.name.substr(info.binary.size()) : "";
  });

  const OldAndNew<std::vector<annotating::CodePoint>> points{instruction_of_each(*runs_.before),
                                                             instruction_of_each(*runs_.after)};
  pair_by([&](Side side, size_t function, const FunctionInfo& info) {
    const annotating::CodePoint& point = side_of(points, side)[side_of(runs_, side)->functions[function]];
    return point.binary == nullptr || is_same_build(side, info) ? "" : std::to_string(shape_of_function(point));
  });

  // A function that was changed still comes after the same one.
  OldAndNew<std::vector<size_t>> paired_before;
  for (const Side side : kSides) {
    size_t last = Pairing::kNone;
    for (size_t function = 0; function < side_of(runs_, side)->functions.size(); ++function) {
      if (!info_of(side, function).is_stripped()) {
        last = Pairing::kNone;
      } else if (functions_.partner(side, function) != Pairing::kNone) {
        last = functions_.number(side, function);
      }
      side_of(paired_before, side).push_back(last);
    }
  }
  for (const bool called_as_often : {true, false}) {
    pair_by([&](Side side, size_t function, const FunctionInfo& info) {
      const u64 calls = called_as_often ? side_of(runs_, side)->calls_of(function) : 0;
      return is_same_build(side, info) ? "" : fmt::format("{} {}", side_of(paired_before, side)[function], calls);
    });
  }
}

}  // namespace ptdecode::diffing

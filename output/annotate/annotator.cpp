#include "output/annotate/annotator.h"

#include <fmt/core.h>

#include <filesystem>
#include <set>

#include "analysis/annotate/sampled_code.h"
#include "analysis/annotate/trip_counter.h"
#include "analysis/calls/function_choice.h"
#include "analysis/common/system_source.h"

namespace ptdecode {
namespace annotating {
namespace {

constexpr size_t kHottestFunctions = 3;

/// Files that are checked out or unpacked together get times this far apart, in any order.
constexpr std::chrono::seconds kCheckoutTime{10};

std::vector<AnnotatedFunction::Target> named_targets(const InstructionCounts& branch) {
  std::vector<AnnotatedFunction::Target> targets;
  for (const auto& [place, count] : branch.targets) {
    AnnotatedFunction::Target& target = targets.emplace_back();
    target.address = place.offset;
    target.count = count;
    if (place.binary == nullptr) continue;
    const Function function = place.binary->function(place.offset);
    target = {std::string(function.name), place.binary->name(), place.binary->link_address(place.offset),
              function ? place.offset - function.start : 0, count};
  }
  std::ranges::sort(targets, [](const auto& a, const auto& b) {
    return std::tie(b.count, a.binary, a.address, a.function) < std::tie(a.count, b.binary, b.address, b.function);
  });
  return targets;
}

void add_loops(AnnotatedFunction& function, std::span<const InstructionCounts> ran, std::span<const size_t> rows,
               LoopMap& map) {
  const size_t first = map.loops().size();
  map.add(ran);
  function.loops.resize(map.loops().size() - first);
  for (size_t index = ran.size(); index-- != 0 && !function.loops.empty();) {
    const LoopMap::Spot& spot = *map.find(*ran[index].at.binary, ran[index].at.offset);
    if (spot.loop == kNoLoop) continue;
    function.instructions[rows[index]].loop = spot.loop - first;
    if (!spot.head) continue;
    AnnotatedFunction::Loop& loop = function.loops[spot.loop - first];
    loop = {rows[index], map.loops()[spot.loop].depth, loop.trips + ran[index].cost.instructions};
  }
}

void sort_loops(AnnotatedFunction& function) {
  const std::vector<AnnotatedFunction::Loop> unsorted = function.loops;
  std::vector<AnnotatedFunction::Loop>& loops = function.loops;
  std::ranges::sort(loops, {}, &AnnotatedFunction::Loop::head);
  for (AnnotatedFunction::Instruction& instruction : function.instructions) {
    if (!instruction.loop) continue;
    const size_t head = unsorted[*instruction.loop].head;
    instruction.loop = std::ranges::lower_bound(loops, head, {}, &AnnotatedFunction::Loop::head) - loops.begin();
  }
}

using FunctionTest = std::function<bool(const FunctionCounts&)>;

template <class Visit>
void for_each_function(const CodeCounts& counts, const Visit& visit) {
  for (const auto* functions : {&counts.functions, &counts.filtered_out}) std::ranges::for_each(*functions, visit);
}

/// Whether a function has one of the names that the pattern fits best. `names_of` gives a function's.
template <class NamesOf>
FunctionTest has_best_name(const CodeCounts& counts, const std::string& pattern, const NamesOf& names_of) {
  std::multimap<std::string_view, const FunctionCounts*> owners;
  std::vector<std::string_view> names;
  for_each_function(counts, [&](const FunctionCounts& function) {
    for (const std::string_view name : names_of(function)) {
      if (!owners.contains(name)) names.push_back(name);
      owners.emplace(name, &function);
    }
  });
  std::set<const FunctionCounts*> chosen;
  for (const std::string_view name : best_matches(pattern, names)) {
    for (auto [owner, end] = owners.equal_range(name); owner != end; ++owner) chosen.insert(owner->second);
  }
  return [chosen](const FunctionCounts& function) { return chosen.contains(&function); };
}

FunctionTest holds_place(Session& session, const CodeCounts& counts, const std::string& pattern) {
  return [&counts, places = CodeMatcher(session, std::span(&pattern, 1))](const FunctionCounts& function) {
    const auto holds = [&](const Binary* binary, u64 offset) {
      const Function symbol = binary->function(offset);
      return symbol && places.matches_function(*function.mapping, symbol);
    };
    const auto has_block = [&](const BlockCounts& part) {
      return holds(part.binary, part.offset + counts.blocks[part.edge].start_of(part.first));
    };
    const auto has_sample = [&](const SampledInstruction& each) {
      return holds(each.counts.at.binary, each.counts.at.offset);
    };
    return std::ranges::any_of(function.blocks, has_block) || std::ranges::any_of(function.sampled, has_sample);
  };
}

std::vector<const FunctionCounts*> choose_functions(Session& session, const CodeCounts& counts,
                                                    const AnnotateOptions& options) {
  std::vector<const FunctionCounts*> chosen;
  if (options.function.empty()) {
    for (const FunctionCounts& function : counts.functions) chosen.push_back(&function);
  } else {
    chosen = functions_named(session, counts, options.function);
  }
  const size_t most = options.top != 0 ? options.top : options.function.empty() ? kHottestFunctions : chosen.size();
  chosen.resize(std::min(chosen.size(), most));
  return chosen;
}

void add_visits(Annotation& annotation, const std::vector<TripCounts>& trips) {
  auto next = trips.begin();
  for (AnnotatedFunction& function : annotation.functions) {
    for (AnnotatedFunction::Loop& loop : function.loops) {
      for (const auto& [each, count] : *next++) loop.visits.push_back({each, count});
    }
    sort_loops(function);
  }
}

void sum_up_lines(AnnotatedFunction& function) {
  const Listing& listing = function.listing;
  function.lines.assign(listing.lines.size(), {});
  for (size_t row = 0; row < listing.instructions.size(); ++row) {
    std::optional<size_t> index = listing.instructions[row].line;
    if (!index) continue;
    const CodeCost& cost = function.instructions[row].cost;
    AnnotatedFunction::Line& own = function.lines[*index];
    own.cost += cost;
    own.runs = std::max(own.runs, cost.instructions);
    for (; index; index = listing.lines[*index].caller) {
      function.lines[*index].with_inlined += cost;
      function.lines[*index].operations += function.instructions[row].operations;
    }
  }
}

/// Its lines may then be other ones.
void warn_if_source_is_newer(Session& session, const std::string& source, const std::string& binary) {
  std::error_code no_source;
  std::error_code no_binary;
  const auto edited = std::filesystem::last_write_time(source, no_source);
  const auto built = std::filesystem::last_write_time(binary, no_binary);
  if (no_source || no_binary || edited <= built + kCheckoutTime) return;
  session.warn({Trouble::Kind::Guess, fmt::format("{} is newer than {}, so its lines may have moved", source, binary)});
}

}  // namespace

std::vector<const FunctionCounts*> functions_named(Session& session, const CodeCounts& counts,
                                                   const std::string& pattern) {
  const auto own_name = [&](const FunctionCounts& function) {
    return std::array{std::string_view(counts.names[function.id].name)};
  };
  const auto inlined_names = [&](const FunctionCounts& function) {
    std::set<std::string_view> names;
    for (const InstructionCounts& each : counts.instructions_of(function)) {
      for (const SourceLine& line : each.at.binary->lines(each.at.offset)) names.insert(line.function);
    }
    return names;
  };
  for (const int way : {0, 1, 2}) {
    const FunctionTest is_named = way == 0   ? has_best_name(counts, pattern, own_name)
                                  : way == 1 ? holds_place(session, counts, pattern)
                                             : has_best_name(counts, pattern, inlined_names);
    std::vector<const FunctionCounts*> found;
    for (const FunctionCounts& function : counts.functions) {
      if (is_named(function)) found.push_back(&function);
    }
    if (!found.empty()) return found;
    if (std::ranges::any_of(counts.filtered_out, is_named))
      throw CannotAnswer(fmt::format("'{}' ran, but not where the filters pass", pattern));
  }
  if (counts.traits.has_operations()) throw CannotAnswer(fmt::format("no sampled operation is in '{}'", pattern));
  throw_never_ran(pattern, counts.names);
}

AnnotatedFunction Annotator::annotate(const FunctionCounts& function, LoopMap* loops) {
  const std::vector<InstructionCounts> ran = counts_.instructions_of(function);
  std::vector<CodePoint> points(ran.size());
  std::ranges::transform(ran, points.begin(), &InstructionCounts::at);
  ListedCode code = list_code(points, counts_.names[function.id].name, sources_);

  AnnotatedFunction result{std::move(code.listing), function.cost};
  result.instructions.resize(result.listing.instructions.size());
  for (size_t index = 0; index < ran.size(); ++index) {
    result.instructions[code.rows[index]] = {ran[index].cost, ran[index].taken, named_targets(ran[index])};
  }
  for (size_t index = 0; index < function.sampled.size(); ++index)
    result.instructions[code.rows[index]].operations = function.sampled[index].operations;
  result.operations = function.operations;
  sum_up_lines(result);
  if (loops != nullptr) add_loops(result, ran, code.rows, *loops);

  std::set<std::string_view> files;
  for (const Listing::Line& line : result.listing.lines) {
    if (line.text && !is_system_source(line.file) && files.insert(line.file).second)
      warn_if_source_is_newer(session_, sources_.path_of(line.file), points.front().binary->path());
  }
  return result;
}

}  // namespace annotating

Annotation annotate(const Trace& trace, const AnnotateOptions& options) {
  Session& session = session_of(trace);
  FunctionNames names(options.filter);
  const bool sampled = session.traits({}).has_operations();
  const annotating::CodeCounts counts = (sampled ? annotating::count_sampled_code : annotating::count_code)(
      session, names, options.decode, options.filter);
  if (!counts.traits.timed && !options.decode.times.empty())
    session.warn("the trace has no timestamps, so all of it is used, whatever the times chosen");

  Annotation annotation{counts.traits.timed && !sampled,
                        counts.traits.measures_cycles && !sampled,
                        counts.cost,
                        {},
                        sampled,
                        counts.operations};
  annotating::Annotator annotator(session, counts, options.sources);
  annotating::LoopMap loops;
  const std::vector<const annotating::FunctionCounts*> chosen = annotating::choose_functions(session, counts, options);
  for (const annotating::FunctionCounts* function : chosen) {
    annotation.functions.push_back(annotator.annotate(*function, options.loops && !sampled ? &loops : nullptr));
  }
  if (sampled) {
    auto data = annotating::costliest_data(session, chosen, options.decode, options.filter);
    for (size_t index = 0; index < data.size(); ++index) annotation.functions[index].data = std::move(data[index]);
  }
  if (loops.loops().empty()) return annotation;
  loops.add_escapes(counts);
  annotating::add_visits(annotation, annotating::count_trips(session, loops, options.decode, options.filter));
  return annotation;
}

}  // namespace ptdecode

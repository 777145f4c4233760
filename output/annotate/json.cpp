#include <fmt/core.h>

#include <array>
#include <cmath>
#include <utility>

#include "output/annotate/writers.h"
#include "output/text/operation_figures.h"

namespace ptdecode {
namespace annotating {
namespace {

// In the order of Listing::Instruction::Kind.
constexpr std::array kKindNames{"other",  "conditional",   "jump",          "call",
                                "return", "indirect_jump", "indirect_call", "far"};

/// As text, since a kernel's addresses do not fit the numbers of most readers.
std::string address_json(std::uint64_t address) { return fmt::format("{:#x}", address); }

template <class T>
Json value_or_null(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

/// Adds the members of a cost. `count` is the name for its instructions.
Json with_cost(Json object, const CodeCost& cost, const Annotation& annotation, const char* count = "instructions") {
  const auto rounded = [](double value) { return std::round(value * 1000) / 1000; };
  object[count] = cost.instructions;
  if (annotation.timed) object["time"] = rounded(cost.time);
  if (annotation.has_cycles) object["cycles"] = rounded(cost.cycles);
  return object;
}

/// Adds the member `operations`, if there are any.
Json with_operations(Json object, const OperationFigures& figures) {
  if (figures.operations == 0) return object;
  object["operations"]["samples"] = figures.operations;
  for (const auto& [name, value] : figure_values(figures)) object["operations"][name] = value;
  return object;
}

Json instruction_json(const Listing::Instruction& listed, const AnnotatedFunction::Instruction& counts,
                      const Annotation& annotation) {
  Json row = with_cost({{"address", address_json(listed.address)},
                        {"size", listed.size},
                        {"text", listed.text},
                        {"kind", kKindNames[static_cast<size_t>(listed.kind)]},
                        {"line", value_or_null(listed.line)},
                        {"loop", value_or_null(counts.loop)}},
                       counts.cost, annotation, "count");
  if (listed.kind != Listing::Instruction::Kind::Other) row["taken"] = counts.taken;
  if (!listed.callee.empty()) row["callee"] = listed.callee;
  for (const AnnotatedFunction::Target& target : counts.targets) {
    row["targets"].push_back({{"function", string_or_null(target.function)},
                              {"offset", target.offset},
                              {"binary", string_or_null(target.binary)},
                              {"address", address_json(target.address)},
                              {"count", target.count}});
  }
  return with_operations(std::move(row), counts.operations);
}

Json line_json(const Listing::Line& listed, const AnnotatedFunction::Line& counts, const Annotation& annotation) {
  Json row = with_cost({{"function", listed.function},
                        {"file", listed.file},
                        {"line", listed.number},
                        {"caller", value_or_null(listed.caller)},
                        {"text", value_or_null(listed.text)},
                        {"runs", counts.runs}},
                       counts.cost, annotation);
  row["with_inlined"] = with_cost(Json::object(), counts.with_inlined, annotation);
  return with_operations(std::move(row), counts.operations);
}

}  // namespace

Json annotation_json(const AnnotatedFunction& function, const Annotation& annotation) {
  const Listing& listing = function.listing;
  Json lines = Json::array();
  for (size_t index = 0; index < listing.lines.size(); ++index)
    lines.push_back(line_json(listing.lines[index], function.lines[index], annotation));
  Json code = Json::array();
  for (size_t row = 0; row < listing.instructions.size(); ++row)
    code.push_back(instruction_json(listing.instructions[row], function.instructions[row], annotation));
  Json loops = Json::array();
  for (const AnnotatedFunction::Loop& loop : function.loops) {
    Json visits = Json::array();
    for (const auto& [trips, count] : loop.visits) visits.push_back({{"trips", trips}, {"count", count}});
    loops.push_back({{"head", address_json(listing.instructions[loop.head].address)},
                     {"depth", loop.depth},
                     {"trips", loop.trips},
                     {"visits", std::move(visits)}});
  }
  Json result = with_cost({{"function", listing.function}, {"binary", listing.binary}}, function.cost, annotation);
  result["lines"] = std::move(lines);
  result["code"] = std::move(code);
  result["loops"] = std::move(loops);
  if (annotation.sampled) result["data"] = Json::array();
  for (const AnnotatedFunction::DataLine& line : function.data)
    result["data"].push_back(
        with_operations({{"pid", line.pid}, {"address", address_json(line.address)}}, line.operations));
  return with_operations(std::move(result), function.operations);
}

}  // namespace annotating

void write_annotation(const Annotation& annotation, const AnnotationLayout& layout, const TextSink& sink) {
  if (layout.format == AnnotationLayout::Format::Text)
    return annotating::write_annotation_text(annotation, layout, sink);
  const Json head =
      annotating::with_cost({{"version", 1}, {"sampled", annotation.sampled}}, annotation.cost, annotation);
  sink(json_array_start(annotating::with_operations(head, annotation.operations), "functions"));
  const char* separator = "";
  for (const AnnotatedFunction& function : annotation.functions) {
    sink(std::exchange(separator, ",") + json_text(annotating::annotation_json(function, annotation)));
  }
  sink(std::string(kJsonArrayEnd) + '\n');
}

}  // namespace ptdecode

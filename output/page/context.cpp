// What a reader must know to trust the page, and to go on from it at a command line.
#include <fmt/format.h>

#include "output/page/parts.h"

#include "session/phrases.h"

namespace ptdecode::page {
namespace {

constexpr auto kLargerBuffers = "record with larger buffers, such as -m 8M,128M";

Json notice(const char* kind, const std::string& subject, const std::string& cause, const std::string& remedy) {
  return {{"kind", kind}, {"subject", subject}, {"cause", cause}, {"remedy", remedy}};
}

Json error_notice(const Health& health, ErrorCode code, u64 count) {
  u64 skipped = 0;
  for (const auto& [cause, bytes] : health.lost_bytes) skipped += cause.first == code ? bytes : 0;
  std::string cause = "the trace cannot be followed there";
  std::string remedy = "ptdecode check names the binaries that are missing or do not fit";
  if (code == ErrorCode::Overflow) {
    cause = "the processor made trace faster than it could store it, and how much is missing is not known";
    remedy = "record without cycle counts, or trace less with --filter";
  } else if (code == ErrorCode::LostData) {
    cause = "the recorder did not empty a buffer in time, and how much is missing is not known";
    remedy = kLargerBuffers;
  }
  if (skipped != 0) cause += fmt::format("; {} of {} bytes were skipped", skipped, health.trace_bytes);
  return notice("loss", fmt::format("{} x \"{}\"", count, describe(code)), cause, remedy);
}

void add_option(Json& options, const char* name, const std::string& value) {
  if (!value.empty()) options.push_back(Json::array({name, value}));
}

template <class Item>
void add_list(Json& options, const char* name, const std::vector<Item>& items) {
  add_option(options, name, fmt::format("{}", fmt::join(items, ",")));
}

std::string range_text(const TimeRange& range) {
  return seconds_text(range.first) + "," + (range.last != kNever ? seconds_text(range.last) : "");
}

}  // namespace

Json notices_json(const Session& session, const Health& health) {
  using Kind = Trouble::Kind;
  std::map<std::string, u64> lost_by_binary;
  for (const auto& [cause, bytes] : health.lost_bytes) {
    if (cause.second != nullptr) lost_by_binary[static_cast<const Binary*>(cause.second)->name()] += bytes;
  }
  std::vector<Trouble> troubles = session.troubles();
  std::ranges::stable_sort(troubles, std::greater(), [&](const Trouble& each) { return lost_by_binary[each.binary]; });
  Json notices = Json::array();
  const auto add = [&](const char* kind, std::initializer_list<Kind> kinds) {
    for (const Trouble& trouble : troubles) {
      if (std::ranges::count(kinds, trouble.kind) == 0) continue;
      const bool needs_buffers = trouble.kind == Kind::Lost && trouble.remedy.empty();
      notices.push_back(notice(kind, trouble.binary, trouble.cause, needs_buffers ? kLargerBuffers : trouble.remedy));
    }
  };
  add("binary", {Kind::Binary});
  add("loss", {Kind::Damage, Kind::Undecoded, Kind::Lost});
  for (const auto& [code, count] : health.errors) notices.push_back(error_notice(health, code, count));
  add("note", {Kind::Guess, Kind::Note});
  return notices;
}

Json input_json(const Session& session) {
  const SearchPaths& paths = session.search_paths();
  Json options = Json::array();
  add_option(options, "symfs", paths.symfs);
  for (const std::string& folder : paths.directories) add_option(options, "binaries", folder);
  add_option(options, "buildid-dir", paths.build_id_cache);
  add_option(options, "vmlinux", paths.vmlinux);
  add_option(options, "kallsyms", paths.kallsyms);
  return options;
}

Json scope_json(const StackOptions& options) {
  std::vector<std::string> times(options.decode.times.size());
  std::ranges::transform(options.decode.times, times.begin(), range_text);
  Json scope = Json::array();
  if (const std::optional<CallExtent>& call = options.decode.call) {
    add_option(scope, "call", options.page.call_id.empty() ? call->function + "#N" : options.page.call_id);
  }
  add_option(scope, "time", fmt::format("{}", fmt::join(times, " ")));
  add_list(scope, "cpu", options.decode.cpus);
  add_list(scope, "pid", options.filter.pids);
  add_list(scope, "tid", options.filter.tids);
  add_list(scope, "comms", options.filter.comms);
  add_list(scope, "dsos", options.filter.dsos);
  add_list(scope, "symbols", options.filter.symbols);
  return scope;
}

}  // namespace ptdecode::page

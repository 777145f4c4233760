#include "record/event_syntax.h"

#include <fmt/format.h>

#include <sstream>

#include "ptdecode/errors.h"
#include "session/perfdata/event_names.h"

namespace ptdecode::recorder {
namespace {

constexpr std::pair<std::string_view, std::string_view> kAliases[] = {{"cpu-cycles", "cycles"},
                                                                      {"branch-instructions", "branches"},
                                                                      {"faults", "page-faults"},
                                                                      {"cs", "context-switches"},
                                                                      {"migrations", "cpu-migrations"}};

Term parse_term(const std::string& text) {
  const size_t equals = text.find('=');
  Term term{text.substr(0, equals)};
  if (equals == std::string::npos) return term;
  const char* digits = text.c_str() + equals + 1;
  char* end = nullptr;
  term.value = std::strtoull(digits, &end, 0);
  if (end == digits || *end != '\0') throw BadOption(fmt::format("bad number in the setting '{}'", text));
  return term;
}

EventName parse_event(const std::string& text) {
  const size_t name_end = std::min(text.find_first_of("/:"), text.size());
  EventName event{text.substr(0, name_end), text.substr(0, name_end)};
  size_t modifiers = name_end;
  if (text[name_end] == '/') {
    const size_t close = text.find('/', name_end + 1);
    if (close == std::string::npos) throw BadOption(fmt::format("the event '{}' lacks its second /", text));
    std::istringstream terms(text.substr(name_end + 1, close - name_end - 1));
    for (std::string term; std::getline(terms, term, ',');) event.terms.push_back(parse_term(term));
    modifiers = close + 1;
    event.text = text.substr(0, modifiers);
  }
  const std::string letters = text.substr(modifiers + (text[modifiers] == ':' ? 1 : 0));
  if (letters.find_first_not_of("uk") != std::string::npos) {
    throw BadOption(fmt::format("cannot record '{}': an event may end only in :u, :k or :uk", text));
  }
  event.user = letters.find('u') != std::string::npos;
  event.kernel = letters.find('k') != std::string::npos;
  return event;
}

std::vector<perf_event_attr> all_generic_attrs() {
  std::vector<perf_event_attr> all;
  const auto add = [&](u32 type, u64 config) { all.push_back({.type = type, .config = config}); };
  for (u64 config = 0; config < PERF_COUNT_SW_DUMMY; ++config) add(PERF_TYPE_SOFTWARE, config);
  for (u64 config = 0; config <= PERF_COUNT_HW_REF_CPU_CYCLES; ++config) add(PERF_TYPE_HARDWARE, config);
  for (u64 cache = 0; cache <= PERF_COUNT_HW_CACHE_NODE; ++cache) {
    for (u64 access = 0; access <= PERF_COUNT_HW_CACHE_OP_PREFETCH; ++access) {
      for (u64 misses = 0; misses <= 1; ++misses) add(PERF_TYPE_HW_CACHE, cache | access << 8 | misses << 16);
    }
  }
  return all;
}

}  // namespace

std::vector<EventName> parse_events(const std::vector<std::string>& lists) {
  std::vector<EventName> events;
  for (const std::string& list : lists) {
    size_t start = 0;
    bool in_terms = false;
    for (size_t at = 0; at <= list.size(); ++at) {
      in_terms ^= list[at] == '/';
      if (at < list.size() && (in_terms || list[at] != ',')) continue;
      events.push_back(parse_event(list.substr(start, at - start)));
      start = at + 1;
    }
  }
  return events;
}

perf_event_attr generic_attr(const std::string& name) {
  std::string_view wanted = name;
  for (const auto& [alias, meaning] : kAliases) wanted = wanted == alias ? meaning : wanted;
  std::vector<std::string> known;
  for (const perf_event_attr& attr : all_generic_attrs()) {
    std::string own = generic_event_name(attr);
    if (own == wanted) return attr;
    if (attr.type != PERF_TYPE_HW_CACHE) known.push_back(std::move(own));
  }
  throw BadOption(
      fmt::format("there is no event '{}'; there are {}, those of caches such as LLC-load-misses, and the "
                  "trace units intel_pt, intel_bts, cs_etm and arm_spe",
                  name, fmt::join(known, ", ")));
}

}  // namespace ptdecode::recorder

#include "tools/place_choice.h"

#include "ptdecode/calls.h"

namespace ptdecode::tools {

void PlaceChoice::declare(Options& options) {
  options.value("--at", "TIME", at_, "Not the end, but this time: 1234.5678, +20ms from the start, or 50%");
  options.value("--call", "ID", call_, "Not the end, but this call: FUNCTION#N, as calls --function shows it");
  options.list("--pid", "LIST", filter.pids, "Only these processes");
  options.list("--tid", "LIST", filter.tids, "Only these threads");
  options.list("-c,--comms", "LIST", filter.comms, "Only threads with these names");
  decode_.declare_jobs(options);
}

DecodeOptions PlaceChoice::decode_options(const Trace& trace) const {
  if (!at_.empty() && !call_.empty()) throw BadOption("--at and --call do not go together");
  DecodeOptions options = decode_.decode_options(trace);
  if (!call_.empty()) options.call = find_call(trace, call_, options);
  return options;
}

std::optional<std::uint64_t> PlaceChoice::time(const Trace& trace) const {
  if (at_.empty()) return std::nullopt;
  const std::string advice = "bad --at '" + at_ + "': give one time, such as 1234.5678, +20ms or 50%";
  if (at_.find_first_of(", /-") != std::string::npos) throw BadOption(advice);
  try {
    return at_.ends_with('%') ? parse_times(trace, "0%-" + at_).at(0).last : parse_times(trace, at_ + ",").at(0).first;
  } catch (const BadOption&) {
    throw BadOption(advice);
  }
}

}  // namespace ptdecode::tools

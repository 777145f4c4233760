#include <fmt/core.h>

#include "output/text/json.h"
#include "ptdecode/check.h"
#include "session/phrases.h"

namespace ptdecode {
namespace {

using Result = CheckResult;

std::string hex_or(const std::optional<std::uint64_t>& address, const char* absent) {
  return address ? fmt::format("{:#x}", *address) : absent;
}

Json recording_json(const Result::Recording& recording) {
  return {{"format", string_or_null(recording.format)},
          {"event", string_or_null(recording.event)},
          {"arch", string_or_null(recording.arch)},
          {"cpuid", string_or_null(recording.cpuid)},
          {"os_release", string_or_null(recording.os_release)},
          {"queues", recording.queues},
          {"per_cpu", recording.per_cpu},
          {"timed", recording.timed},
          {"user", recording.user},
          {"kernel", recording.kernel}};
}

Json errors_json(const std::vector<Result::Error>& errors) {
  Json array = Json::array();
  for (const Result::Error& error : errors) {
    array.push_back(
        {{"code", error.code}, {"message", error.message}, {"count", error.count}, {"lost_bytes", error.lost_bytes}});
  }
  return array;
}

Json binaries_json(const std::vector<Result::Binary>& binaries) {
  Json array = Json::array();
  for (const Result::Binary& binary : binaries) {
    array.push_back({{"name", binary.name},
                     {"wanted_build_id", string_or_null(binary.wanted_build_id)},
                     {"found_build_id", string_or_null(binary.found_build_id)},
                     {"tried", binary.tried},
                     {"lost_bytes", binary.lost_bytes},
                     {"cause", binary.cause},
                     {"remedy", string_or_null(binary.remedy)}});
  }
  return array;
}

Json disagreement_json(const Result::Disagreement& at) {
  return {{"queue", at.queue},
          {"cpu", at.cpu},
          {"tid", at.tid},
          {"offset", at.offset},
          {"ours", string_or_null(hex_or(at.ours, ""))},
          {"theirs", string_or_null(hex_or(at.theirs, ""))},
          {"detail", string_or_null(at.detail)}};
}

Json verification_json(const Result::Verification& verification) {
  return {{"decoder", string_or_null(verification.decoder)},
          {"agreed_instructions", verification.agreed_instructions},
          {"unverified", verification.unverified},
          {"disagreement", verification.disagreement ? disagreement_json(*verification.disagreement) : Json()}};
}

/// Lines of a label and a value, which is kept to text.
class Sheet {
 public:
  void add(std::string_view label, const std::string& value) {
    if (!value.empty()) text_ += fmt::format("{:14}{}\n", label, printable(value));
  }

  void add_each(std::string_view label, const std::vector<std::string>& values) {
    for (const std::string& value : values) add(&value == values.data() ? label : "", value);
  }

  const std::string& text() const { return text_; }

 private:
  std::string text_;
};

void add_recording(Sheet& sheet, const Result::Recording& recording) {
  if (!recording.format.empty()) {
    const char* space = recording.kernel ? (recording.user ? "user space and kernel" : "kernel") : "user space";
    sheet.add("Recorded", fmt::format("{}: {}, per {}, {} time", recording.event, space,
                                      recording.per_cpu ? "cpu" : "thread", recording.timed ? "with" : "without"));
  }
  std::string machine = recording.arch;
  if (!recording.cpuid.empty()) machine += ", " + recording.cpuid;
  if (!recording.os_release.empty()) machine += ", Linux " + recording.os_release;
  sheet.add("Machine", machine);
}

void add_trace(Sheet& sheet, const Result& result) {
  if (result.trace_bytes == 0) return sheet.add("Trace", "none; record with -e intel_pt//, intel_bts// or cs_etm//");
  const std::uint64_t queues = result.recording.queues;
  sheet.add("Trace", fmt::format("{} bytes in {}", result.trace_bytes, counted(queues, "queue")));
  // Rounded down, so that only the whole is 100%.
  const std::uint64_t share = (result.trace_bytes - result.lost_bytes) * 10000 / result.trace_bytes;
  const std::string found = result.operations != 0 ? fmt::format("{} sampled operations", result.operations)
                                                   : fmt::format("{} instructions", result.instructions);
  sheet.add("Decoded", fmt::format("{}.{:02}% of the bytes, {}", share / 100, share % 100, found));
}

void add_errors(Sheet& sheet, const Result& result) {
  std::vector<std::string> lines;
  for (const Result::Error& error : result.errors) {
    lines.push_back(fmt::format("{} x {}", error.count, error.message));
    if (error.lost_bytes != 0) lines.back() += fmt::format(", {} bytes skipped", error.lost_bytes);
  }
  if (result.lost_records != 0) lines.push_back(fmt::format("{} other records were lost", result.lost_records));
  if (lines.empty()) lines.emplace_back("none: no overflow, and no lost data");
  sheet.add_each("Errors", lines);
}

void add_binary(Sheet& sheet, const Result::Binary& binary) {
  sheet.add("Binary", binary.name);
  sheet.add("  problem", binary.cause);
  sheet.add("  wanted", binary.wanted_build_id);
  sheet.add("  found", binary.found_build_id);
  sheet.add_each("  tried", binary.tried);
  sheet.add("  trace lost", fmt::format("{} bytes", binary.lost_bytes));
  sheet.add("  remedy", binary.remedy);
}

void add_verification(Sheet& sheet, const Result::Verification& verification) {
  if (!verification.decoder.empty()) {
    sheet.add("Verified",
              fmt::format("{} agrees on {} instructions", verification.decoder, verification.agreed_instructions));
  }
  sheet.add_each("Not verified", verification.unverified);
  if (!verification.disagreement) return;
  const Result::Disagreement& at = *verification.disagreement;
  sheet.add("Disagreement", fmt::format("queue {} (cpu {}, tid {}) near offset {:#x}: ptdecode has {}, {} has {}",
                                        at.queue, at.cpu, at.tid, at.offset, hex_or(at.ours, "no instruction"),
                                        verification.decoder, hex_or(at.theirs, "no instruction")));
  sheet.add("", at.detail);
}

const char* verdict(const Result& result) {
  if (result.ok()) return "all of the trace decodes";
  if (result.trace_bytes == 0) return "there is nothing to decode";
  if (result.verification && result.verification->disagreement) return "the decoders disagree";
  return "the recording does not decode in full";
}

}  // namespace

void write_check_text(const CheckResult& result, const TextSink& sink) {
  Sheet sheet;
  add_recording(sheet, result.recording);
  add_trace(sheet, result);
  sheet.add_each("Damage", result.damage);
  sheet.add_each("Notes", result.notes);
  add_errors(sheet, result);
  for (const Result::Binary& binary : result.binaries) add_binary(sheet, binary);
  if (result.verification) add_verification(sheet, *result.verification);
  sheet.add("Result", verdict(result));
  sink(sheet.text());
}

void write_check_json(const CheckResult& result, const TextSink& sink) {
  Json document = {{"version", 1},
                   {"ok", result.ok()},
                   {"recording", recording_json(result.recording)},
                   {"trace_bytes", result.trace_bytes},
                   {"lost_bytes", result.lost_bytes},
                   {"instructions", result.instructions},
                   {"lost_records", result.lost_records},
                   {"damage", result.damage},
                   {"errors", errors_json(result.errors)},
                   {"binaries", binaries_json(result.binaries)},
                   {"verification", result.verification ? verification_json(*result.verification) : Json()}};
  if (!result.notes.empty()) document["notes"] = result.notes;
  if (result.operations != 0) document["operations"] = result.operations;
  sink(json_text(document) + "\n");
}

}  // namespace ptdecode

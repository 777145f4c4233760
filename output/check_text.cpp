#include <fmt/core.h>

#include "output/text/escape.h"
#include "ptdecode/check.h"

namespace ptdecode {
namespace {

using Result = CheckResult;

std::string json_or_null(const std::string& text) { return text.empty() ? "null" : json_string(text); }

std::string hex_or(const std::optional<std::uint64_t>& address, const char* absent) {
  return address ? fmt::format("{:#x}", *address) : absent;
}

template <class T, class Format>
std::string json_array(const std::vector<T>& elements, Format format) {
  std::string text;
  for (const T& element : elements) text.append(text.empty() ? "" : ",").append(format(element));
  return "[" + text + "]";
}

std::string recording_json(const Result::Recording& recording) {
  return fmt::format(R"({{"format":{},"event":{},"arch":{},"cpuid":{},"os_release":{},"queues":{},"per_cpu":{},)"
                     R"("timed":{},"user":{},"kernel":{}}})",
                     json_or_null(recording.format), json_or_null(recording.event), json_or_null(recording.arch),
                     json_or_null(recording.cpuid), json_or_null(recording.os_release), recording.queues,
                     recording.per_cpu, recording.timed, recording.user, recording.kernel);
}

std::string error_json(const Result::Error& error) {
  return fmt::format(R"({{"code":{},"message":{},"count":{},"lost_bytes":{}}})", error.code, json_string(error.message),
                     error.count, error.lost_bytes);
}

std::string binary_json(const Result::Binary& binary) {
  return fmt::format(
      R"({{"name":{},"wanted_build_id":{},"found_build_id":{},"tried":{},"lost_bytes":{},"cause":{},"remedy":{}}})",
      json_string(binary.name), json_or_null(binary.wanted_build_id), json_or_null(binary.found_build_id),
      json_array(binary.tried, json_string), binary.lost_bytes, json_string(binary.cause), json_or_null(binary.remedy));
}

std::string disagreement_json(const Result::Disagreement& at) {
  return fmt::format(R"({{"queue":{},"cpu":{},"tid":{},"offset":{},"ours":{},"theirs":{},"detail":{}}})", at.queue,
                     at.cpu, at.tid, at.offset, json_or_null(hex_or(at.ours, "")), json_or_null(hex_or(at.theirs, "")),
                     json_or_null(at.detail));
}

std::string verification_json(const Result::Verification& verification) {
  return fmt::format(R"({{"decoder":{},"agreed_instructions":{},"unverified":{},"disagreement":{}}})",
                     json_or_null(verification.decoder), verification.agreed_instructions,
                     json_array(verification.unverified, json_string),
                     verification.disagreement ? disagreement_json(*verification.disagreement) : "null");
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
  sheet.add("Trace", fmt::format("{} bytes in {} queue{}", result.trace_bytes, queues, queues == 1 ? "" : "s"));
  // Rounded down, so that only the whole is 100%.
  const std::uint64_t share = (result.trace_bytes - result.lost_bytes) * 10000 / result.trace_bytes;
  sheet.add("Decoded",
            fmt::format("{}.{:02}% of the bytes, {} instructions", share / 100, share % 100, result.instructions));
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
  add_errors(sheet, result);
  for (const Result::Binary& binary : result.binaries) add_binary(sheet, binary);
  if (result.verification) add_verification(sheet, *result.verification);
  sheet.add("Result", verdict(result));
  sink(sheet.text());
}

void write_check_json(const CheckResult& result, const TextSink& sink) {
  sink(fmt::format(R"({{"version":1,"ok":{},"recording":{},"trace_bytes":{},"lost_bytes":{},"instructions":{},)"
                   R"("lost_records":{},"damage":{},"errors":{},"binaries":{},"verification":{}}})"
                   "\n",
                   result.ok(), recording_json(result.recording), result.trace_bytes, result.lost_bytes,
                   result.instructions, result.lost_records, json_array(result.damage, json_string),
                   json_array(result.errors, error_json), json_array(result.binaries, binary_json),
                   result.verification ? verification_json(*result.verification) : "null"));
}

}  // namespace ptdecode

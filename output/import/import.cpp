#include "output/import.h"

#include <fmt/format.h>

#include <algorithm>
#include <deque>
#include <filesystem>

#include "decoder/pt/packet.h"
#include "output/import/imported_files.h"
#include "output/output_file.h"
#include "ptdecode/check.h"
#include "session/bundle/bundle_writer.h"
#include "session/perfdata/format.h"
#include "session/raw/formatted_trace.h"
#include "session/raw/registers.h"
#include "session/raw/snapshot.h"

namespace ptdecode {
namespace {

Registers registers_named_in(const std::vector<std::string>& assignments) {
  Registers registers;
  for (const std::string& text : assignments) {
    const size_t equals = text.find('=');
    const std::string name = in_capitals(text.substr(0, equals));
    const auto value = equals != std::string::npos ? parse_integer(text.substr(equals + 1)) : std::nullopt;
    if (!value) throw BadOption(fmt::format("the register '{}' is not written as NAME=0xVALUE", text));
    if (std::ranges::count(kEtmRegisterNames, name) == 0) {
      throw BadOption(fmt::format("decoding uses no register {}, only {}", name, fmt::join(kEtmRegisterNames, ", ")));
    }
    registers[name] = *value;
  }
  return registers;
}

/// Gathers the threads of the recording.
class Importer {
 public:
  Importer(const ImportOptions& options, ImportedFiles& files) : options_(options), files_(files) {
    std::visit([&](const auto& format) { add(format); }, options.format);
  }

  std::span<const RawThread> threads() const { return threads_; }

 private:
  Bytes read_trace() {
    const Bytes trace = files_.read(options_.trace);
    if (trace.empty()) throw BadInput(options_.trace + " is empty");
    if (trace.size() >= sizeof(u64) && load<u64>(trace.data()) == perf_file::kMagic) {
      throw BadInput(options_.trace + " is a perf.data, which every command opens as it is");
    }
    return trace;
  }

  void add(const RawPt& pt) {
    const Bytes trace = read_trace();
    const std::optional<size_t> psb = pt::find_psb(trace);
    if (!psb) throw BadInput(options_.trace + " has no sync point (PSB), so it is no Intel PT that can be decoded");
    if (std::ranges::any_of(trace.first(*psb), [](u8 byte) { return byte != 0; })) {
      files_.warn(fmt::format("the first {} bytes come before any sync point, and cannot be decoded", *psb));
    }
    add_thread({.source = pt, .trace = trace});
  }

  void add(const ImportOptions::Spe& spe) { add_thread({.source = RawSpe{spe.midr}, .trace = read_trace()}); }

  void add(const ImportOptions::Etm& etm) {
    RawThread thread{.source = etm_of(registers_named_in(etm.registers)), .trace = read_trace()};
    if (etm.trace_id != 0) {
      const FormattedTrace frames(thread.trace);
      if (etm.trace_id > UINT8_MAX || !take_source(frames, etm.trace_id, options_.trace, thread)) {
        const std::vector<u8> ids = frames.ids();
        throw BadInput(fmt::format("{} has no frames with the trace id {:#x}{}{:#x}", options_.trace, etm.trace_id,
                                   ids.empty() ? "" : ", only with ", fmt::join(ids, ", ")));
      }
    }
    add_thread(std::move(thread));
  }

  void add(const ImportOptions::Snapshot& /*snapshot*/) {
    const std::filesystem::path given = options_.trace;
    folder_ = given.filename() == "snapshot.ini" ? given.parent_path() : given;
    const Snapshot snapshot = read_snapshot([&](const std::string& name) {
      const Bytes text = read_member(name);
      return std::string(text.begin(), text.end());
    });
    for (const std::string& line : snapshot.skipped) files_.warn(line);
    for (const SnapshotUnit& unit : snapshot.units) {
      try {
        add_unit(unit);
      } catch (const MissingMember& error) {
        files_.warn(fmt::format("skipped the trace of {}: {}", unit.name, error.what()));
      }
    }
    if (!threads_.empty()) return;
    const std::vector<std::string>& causes = files_.warnings();
    throw BadInput(fmt::format("{} has no trace of instructions{}{}", options_.trace, causes.empty() ? "" : "; ",
                               causes.empty() ? "" : causes.front()));
  }

  struct MissingMember : BadInput {
    using BadInput::BadInput;
  };

  Bytes read_member(const std::string& name) {
    const std::string path = folder_ / name;
    std::error_code error;
    const std::filesystem::file_status status = std::filesystem::status(path, error);
    if (!is_regular_file(status)) throw MissingMember(path + ": " + (error ? error.message() : "not a regular file"));
    return files_.read(path);
  }

  void add_unit(const SnapshotUnit& unit) {
    RawEtm bare = unit.etm;
    bare.trace_id = 0;
    RawThread thread{.name = unit.name, .source = bare, .trace = read_member(unit.buffer_file)};
    if (unit.etm.trace_id != 0) {
      if (!buffers_.contains(unit.buffer_file)) {
        if (unit.from_dstream) thread.trace = unpacked_.emplace_back(without_dstream_footers(thread.trace));
        buffers_.try_emplace(unit.buffer_file, thread.trace);
      }
      take_source(buffers_.at(unit.buffer_file), unit.etm.trace_id, folder_ / unit.buffer_file, thread);
    }
    if (!thread.trace.empty()) add_thread(std::move(thread), unit.dumps);  // a core may have been idle
  }

  /// Sets the thread's trace, and returns whether there is any.
  bool take_source(const FormattedTrace& frames, u8 id, const std::string& path, RawThread& thread) {
    SourceTrace source = frames.of_source(id);
    if (source.skipped_bytes != 0) {
      files_.warn(
          fmt::format("skipped {} bytes of {} that are in no whole frame with a trace id", source.skipped_bytes, path));
    }
    thread.trace = unpacked_.emplace_back(std::move(source.bytes));
    thread.breaks = std::move(source.breaks);
    return !thread.trace.empty();
  }

  void add_thread(RawThread thread, const std::vector<SnapshotDump>& dumps = {}) {
    if (!spaces_.contains(dumps)) spaces_[dumps] = files_.map(memory_of(dumps), options_.elf_files, thread.source);
    thread.mappings = spaces_[dumps];
    threads_.push_back(std::move(thread));
  }

  MemoryDump memory_of(const std::vector<SnapshotDump>& dumps) {
    MemoryDump memory;
    for (auto dump = dumps.rbegin(); dump != dumps.rend(); ++dump) {  // the first prevails, as in Arm's own decoder
      const std::string path = folder_ / dump->file;
      if (!is_file(path)) {
        files_.warn(fmt::format("the memory at {:#x} is missing: there is no file {}", dump->address, path));
        continue;
      }
      const Bytes bytes = bytes_from(files_.read(path), dump->offset);
      if (dump->size > bytes.size()) files_.warn(path + " is shorter than the snapshot says");
      files_.put(memory, path, dump->address,
                 dump->size != 0 && dump->size < bytes.size() ? bytes.first(dump->size) : bytes);
    }
    for (const auto& [path, address] : options_.memory)
      files_.put(memory, path, address.value_or(0), files_.read(path));
    return memory;
  }

  const ImportOptions& options_;
  ImportedFiles& files_;
  std::filesystem::path folder_;                   ///< of the snapshot
  std::map<std::string, FormattedTrace> buffers_;  ///< by file
  std::deque<std::vector<u8>> unpacked_;
  std::map<std::vector<SnapshotDump>, std::vector<RawMapping>> spaces_;  ///< cores with the same dumps share binaries
  std::vector<RawThread> threads_;
};

}  // namespace

std::optional<std::uint64_t> parse_import_number(std::string_view text) { return parse_integer(text); }

ImportResult import_trace(const ImportOptions& options, const std::string& output) {
  ImportedFiles files;
  const Importer importer(options, files);
  OutputFile bundle(output, {files.inputs(), Content::Bundle});

  const std::string recording = files.folder() + "/perf.data";
  OutputFile file(recording);
  write_raw_recording(importer.threads(), [&](std::string_view bytes) { file.write(bytes); });
  file.commit();
  files.require_unchanged();
  // A bundle keeps its recording's date, and the same inputs must give the same bytes.
  std::error_code error;
  const auto captured = std::filesystem::last_write_time(files.inputs().front(), error);
  if (!error) std::filesystem::last_write_time(recording, captured);

  const Trace trace = Trace::open(recording, {.binaries = {files.folder()}});
  const CheckResult checked = check(trace);
  pack_bundle(session_of(trace), false, [&](std::string_view bytes) { bundle.write(bytes); });
  bundle.commit();

  ImportResult result{checked.instructions != 0 || checked.operations != 0, files.warnings()};
  std::ranges::copy(trace.warnings(), std::back_inserter(result.warnings));
  return result;
}

}  // namespace ptdecode

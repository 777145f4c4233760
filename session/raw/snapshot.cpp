#include "session/raw/snapshot.h"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <set>

#include "ptdecode/errors.h"
#include "session/raw/registers.h"
#include "session/text_file.h"

namespace ptdecode {
namespace {

using FileReader = std::function<std::string(const std::string&)>;

struct IniSection {
  std::string file;
  std::string name;  ///< in capitals
  std::vector<std::pair<std::string, std::string>> entries;

  [[noreturn]] void refuse(std::string_view why) const { throw BadInput(fmt::format("{}: [{}] {}", file, name, why)); }

  /// `key` is in capitals. Empty if there is none.
  std::string find(std::string_view key) const {
    const auto found =
        std::ranges::find_if(entries, [&](const auto& entry) { return in_capitals(entry.first) == key; });
    return found == entries.end() ? "" : found->second;
  }

  std::string text(std::string_view key) const {
    std::string value = find(key);
    if (value.empty()) refuse(fmt::format("has no {}", key));
    return value;
  }

  u64 number(std::string_view key, const std::string& value) const {
    const std::optional<u64> parsed = parse_integer(value);
    if (!parsed) refuse(fmt::format("has '{}' as {}, which is no number", value, key));
    return *parsed;
  }

  u64 number_or_zero(std::string_view key) const { return find(key).empty() ? 0 : number(key, find(key)); }

  /// A snapshot comes from someone else, and what it names goes into a bundle that may go back to them.
  std::string file_in_folder(std::string value) const {
    std::ranges::replace(value, '\\', '/');
    const std::filesystem::path path = std::filesystem::path(value).lexically_normal();
    if (path.empty() || path.is_absolute() || *path.begin() == "..") {
      refuse(fmt::format("names '{}', which is not in the snapshot's folder", value));
    }
    return path;
  }
};

class IniFile {
 public:
  IniFile(const std::string& name, const FileReader& read) : name_(name) {
    const std::string text = read(name);
    require_text(text, name);
    for_each_line(text, [&](std::string_view line, size_t number) {
      line = trimmed(line.substr(0, line.find_first_of(";#")));
      const size_t equals = line.find('=');
      if (line.starts_with('[') && line.ends_with(']')) {
        sections_.push_back({name, in_capitals(trimmed(line.substr(1, line.size() - 2)))});
      } else if (equals != std::string::npos && !sections_.empty()) {
        sections_.back().entries.emplace_back(trimmed(line.substr(0, equals)),
                                              trimmed(line.substr(equals + 1), " \t\""));
      } else if (!line.empty()) {
        throw BadInput(fmt::format("{}: line {} is neither a [section] nor a key=value in one", name, number));
      }
    });
  }

  const std::vector<IniSection>& sections() const { return sections_; }

  /// `name` is in capitals. One without entries if there is none.
  IniSection section(const std::string& name) const {
    const auto found = std::ranges::find(sections_, name, &IniSection::name);
    return found != sections_.end() ? *found : IniSection{name_, name};
  }

 private:
  std::string name_;
  std::vector<IniSection> sections_;
};

std::vector<SnapshotDump> dumps_of(const IniFile& core) {
  std::vector<SnapshotDump> dumps;
  for (const IniSection& dump : core.sections()) {
    if (!dump.name.starts_with("DUMP")) continue;
    dumps.push_back({dump.file_in_folder(dump.text("FILE")), dump.number("ADDRESS", dump.text("ADDRESS")),
                     dump.number_or_zero("OFFSET"), dump.number_or_zero("LENGTH")});
  }
  return dumps;
}

/// A key is a register's name, and then perhaps its offset or size in brackets.
Registers registers_of(const IniSection& section) {
  Registers registers;
  for (const auto& [key, value] : section.entries) {
    const std::string name = in_capitals(trimmed(std::string_view(key).substr(0, key.find('('))));
    if (name.ends_with("TRACEIDR") || std::ranges::count(kEtmRegisterNames, name) != 0) {
      registers[name] = section.number(name, value);
    }
  }
  return registers;
}

class SnapshotReader {
 public:
  explicit SnapshotReader(const FileReader& read) : top_("snapshot.ini", read) {
    const std::string version = top_.section("SNAPSHOT").find("VERSION");
    if (!version.empty() && version != "1" && !version.starts_with("1.")) {
      throw BadInput(fmt::format("snapshot.ini has version {}, but only version 1 is known", version));
    }
    read_devices(read);
    const IniSection trace = top_.section("TRACE");
    read_metadata({trace.file_in_folder(trace.text("METADATA")), read});
  }

  Snapshot read() && {
    for (const std::string& name : sources_) {
      try {
        add_source(name, devices_.at(name));
      } catch (const BadInput& error) {
        snapshot_.skipped.push_back(fmt::format("skipped the trace source {}: {}", name, error.what()));
      }
      if (snapshot_.units.size() > kMaxSnapshotUnits) {
        throw LimitExceeded(fmt::format("the snapshot has more than {} trace units, the limit", kMaxSnapshotUnits));
      }
    }
    return std::move(snapshot_);
  }

 private:
  void read_devices(const FileReader& read) {
    const IniSection list = top_.section("DEVICE_LIST");
    if (list.entries.size() > kMaxSnapshotDevices) {
      throw LimitExceeded(fmt::format("the snapshot has more than {} devices, the limit", kMaxSnapshotDevices));
    }
    std::set<std::string> files;
    for (const auto& [key, file] : list.entries) {
      const std::string path = list.file_in_folder(file);
      if (!files.insert(path).second) continue;
      try {
        IniFile device(path, read);
        const IniSection head = device.section("DEVICE");
        const std::string name = head.text("NAME");
        if (!devices_.try_emplace(name, std::move(device)).second) head.refuse("has the name of another device");
        if (in_capitals(head.find("CLASS")) == "TRACE_SOURCE") sources_.push_back(name);
      } catch (const BadInput& error) {
        snapshot_.skipped.push_back(fmt::format("skipped a device: {}", error.what()));
      }
    }
  }

  void read_metadata(const IniFile& metadata) {
    for (const IniSection& section : metadata.sections()) {
      if (!section.find("FILE").empty()) buffers_.try_emplace(section.find("NAME"), section);
    }
    for (const auto& [core, source] : metadata.section("CORE_TRACE_SOURCES").entries)
      core_of_.try_emplace(source, core);
    for (const auto& [source, buffer] : metadata.section("SOURCE_BUFFERS").entries) {
      buffer_of_.try_emplace(source, buffer);
    }
  }

  /// Null if the source wrote to none.
  const IniSection* buffer_of(const std::string& source) const {
    if (buffer_of_.empty() && buffers_.size() == 1) return &buffers_.begin()->second;
    const auto name = buffer_of_.find(source);
    if (name == buffer_of_.end()) return nullptr;
    const auto buffer = buffers_.find(name->second);
    if (buffer == buffers_.end()) throw BadInput(fmt::format("there is no buffer named '{}'", name->second));
    return &buffer->second;
  }

  void add_source(const std::string& name, const IniFile& device) {
    const IniSection* const buffer = buffer_of(name);
    if (buffer == nullptr) return;
    const std::string type = in_capitals(device.section("DEVICE").text("TYPE"));
    if (!type.starts_with("ETM") && !type.starts_with("ETE") && !type.starts_with("PTM") && !type.starts_with("PFT")) {
      throw BadInput(type + " is no trace of instructions");
    }
    Registers registers = registers_of(device.section("REGS"));
    if (type.starts_with("ETE")) registers.try_emplace("TRCDEVARCH", 0x47705a13);  // its first version
    SnapshotUnit unit{name, etm_of(registers), buffer->file_in_folder(buffer->text("FILE"))};

    const std::string format = in_capitals(buffer->text("FORMAT"));
    unit.from_dstream = format == "DSTREAM_CORESIGHT";
    if (format == "CORESIGHT" || unit.from_dstream) {
      unit.etm.trace_id = (registers["TRCTRACEIDR"] | registers["ETMTRACEIDR"]) & 0x7f;
      if (unit.etm.trace_id == 0) throw BadInput("its buffer holds frames, but it has no trace id");
    } else if (format != "SOURCE_DATA") {
      buffer->refuse(fmt::format("has the unknown format {}", format));
    }

    if (const auto core = core_of_.find(name); core != core_of_.end() && devices_.contains(core->second)) {
      unit.name = core->second;
      unit.dumps = dumps_of(devices_.at(core->second));
    }
    snapshot_.units.push_back(std::move(unit));
  }

  IniFile top_;
  std::map<std::string, IniFile> devices_;  ///< these and the buffers are by name
  std::map<std::string, IniSection> buffers_;
  std::vector<std::string> sources_;            ///< in the snapshot's order
  std::map<std::string, std::string> core_of_;  ///< these two are by source
  std::map<std::string, std::string> buffer_of_;
  Snapshot snapshot_;
};

}  // namespace

Snapshot read_snapshot(const FileReader& read) { return SnapshotReader(read).read(); }

}  // namespace ptdecode

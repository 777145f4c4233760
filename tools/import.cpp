#include "output/import.h"

#include <fmt/core.h>
#include <unistd.h>

#include <filesystem>
#include <map>

#include "tools/command.h"
#include "tools/terminal.h"

namespace ptdecode::tools {
namespace {

template <class T = std::uint64_t>
T integer_for(std::string_view flag, std::string_view text) {
  const std::optional<std::uint64_t> value = parse_import_number(text);
  if (!value || *value > std::numeric_limits<T>::max()) {
    throw BadOption(fmt::format("bad number '{}' for {}; hexadecimal needs 0x before it", text, flag));
  }
  return static_cast<T>(*value);
}

/// Of "A/B".
std::pair<std::uint32_t, std::uint32_t> integers_for(std::string_view flag, std::string_view text) {
  const size_t slash = text.find('/');
  if (slash == std::string::npos) throw BadOption(fmt::format("{} takes two numbers, as in 6/85", flag));
  return {integer_for<std::uint32_t>(flag, text.substr(0, slash)),
          integer_for<std::uint32_t>(flag, text.substr(slash + 1))};
}

/// Of "FILE@ADDRESS". A file's own name may have an @ too.
ImportOptions::CodeFile code_file_for(std::string_view flag, const std::string& text, bool needs_address) {
  const size_t at = text.rfind('@');
  std::error_code error;
  if (at != std::string::npos && (needs_address || !std::filesystem::exists(text, error))) {
    return {text.substr(0, at), integer_for(flag, std::string_view(text).substr(at + 1))};
  }
  if (needs_address) throw BadOption(fmt::format("{0} needs the address too, as in {0} {1}@0x8000000", flag, text));
  return {text, std::nullopt};
}

class Import final : public Command {
  void declare(Options& options) override {
    const auto source = [&](const char* flag, const char* meta, const char* help) {
      options.value(
          flag, meta, [this, flag](const std::string& path) { choose(flag, path); }, help);
    };
    source("--pt", "FILE", "Intel PT packets; - for standard input");
    source("--etm", "FILE", "CoreSight trace of one unit: ETMv3, PTM, ETMv4 or ETE");
    source("--spe", "FILE", "Arm SPE records");
    options.positional(
        "SNAPSHOT", [this](const std::string& path) { choose("a snapshot", path); },
        "A folder with Arm's snapshot.ini, which names the trace, the registers and the memory");
    options.value("-o,--output", "FILE", output_, "The bundle to write; - for standard output");
    options.value(
        "--elf", "FILE[@ADDRESS]",
        [this](const std::string& text) { import_.elf_files.push_back(code_file_for("--elf", text, false)); },
        "Code with its symbols; ADDRESS is that of its first segment, if it was moved");
    options.value(
        "--memory", "FILE@ADDRESS",
        [this](const std::string& text) { import_.memory.push_back(code_file_for("--memory", text, true)); },
        "The bytes that were in memory from ADDRESS on");
    declare_settings(options);

    options.note("Registers",
                 "  ETMv4, ETE  TRCCONFIGR, TRCIDR0, TRCIDR1, TRCIDR2; TRCIDR8 unless it is 0; for ETE, TRCDEVARCH\n"
                 "  ETMv3, PTM  ETMCR, ETMIDR, ETMCCER\n");
    options.example("--pt trace.pt --elf program@0x555555554000 -o trace.tar.zst",
                    "Intel PT of a program that was moved");
    options.example(
        "--etm port.bin --trace-id 2 --reg ETMCR=0x980,ETMIDR=0x4114f250,ETMCCER=0x18541800 --elf firmware.elf "
        "-o trace.tar.zst",
        "What a probe captured of a Cortex-M4");
    options.example("snapshot -o trace.tar.zst", "What Arm's debugger saved");
  }

  void declare_settings(Options& options) {
    const auto setting = [&](const char* source, const char* flag, const char* meta, auto store, const char* help) {
      const auto action = [this, source, flag, store](const std::string& text) {
        settings_[flag] = source;
        store(flag, text);
      };
      options.value(flag, meta, action, help);
    };
    const auto into = []<class T>(T& target) {
      return [&target](const char* flag, const std::string& text) { target = integer_for<T>(flag, text); };
    };
    const auto into_both = [](std::uint32_t& first, std::uint32_t& second) {
      return [&](const char* flag, const std::string& text) { std::tie(first, second) = integers_for(flag, text); };
    };
    setting("--pt", "--model", "FAMILY/MODEL", into_both(pt_.family, pt_.model), "PT: the processor, for its errata");
    setting("--pt", "--tsc-hz", "N", into(pt_.tsc_hz), "PT: the TSC's frequency; without it, samples have no time");
    setting("--pt", "--tsc-ratio", "EBX/EAX", into_both(pt_.tsc_numerator, pt_.tsc_denominator),
            "PT: of CPUID leaf 0x15, so that MTC packets refine the time");
    setting("--pt", "--mtc-period", "N", into(pt_.mtc_period), "PT: IA32_RTIT_CTL.MTCFreq");
    options.flag("--cyc", pt_.cycle_accurate, "PT: it has CYC packets");
    options.list("--reg", "NAME=VALUE,...", etm_.registers, "ETM: the unit's registers");
    setting("--etm", "--trace-id", "N", into(etm_.trace_id),
            "ETM: the file holds a formatter's frames, from a sink or a trace port, and the unit has this id");
    setting("--spe", "--midr", "N", into(spe_.midr), "SPE: the core's MIDR_EL1, which names the data sources");
  }

  void choose(const char* source, const std::string& path) {
    if (!source_.empty()) throw BadOption(fmt::format("a bundle holds one trace, not {} and {}", source_, source));
    source_ = source;
    import_.trace = path;
  }

  int run() override {
    if (source_.empty()) throw BadOption("name the trace with --pt, --etm or --spe, or give a snapshot's folder");
    if (output_.empty() || (output_ == "-" && isatty(STDOUT_FILENO) != 0)) {
      throw BadOption("name the bundle with -o FILE");
    }
    if (pt_.cycle_accurate) settings_["--cyc"] = "--pt";
    if (!etm_.registers.empty()) settings_["--reg"] = "--etm";
    for (const auto& [flag, source] : settings_) {
      if (source != source_) throw BadOption(fmt::format("{} goes only with {}", flag, source));
    }
    choose_format();

    const ImportResult result = import_trace(import_, output_);
    for (const std::string& line : result.warnings) complain(line);
    if (result.has_instructions) return 0;
    const bool may_be_frames = source_ == "--etm" && etm_.trace_id == 0;
    complain(
        fmt::format("none of the trace decodes; check that --elf and --memory give its code at the right addresses{}",
                    may_be_frames ? ", and add --trace-id if it is in frames" : ""));
    return 0;
  }

  void choose_format() {
    std::error_code error;
    if (source_ == "--pt") {
      import_.format = pt_;
    } else if (source_ == "--spe") {
      import_.format = spe_;
    } else if (source_ == "--etm") {
      if (etm_.registers.empty()) throw BadOption("--etm needs the unit's registers: give them with --reg");
      if (settings_.contains("--trace-id") && etm_.trace_id == 0) throw BadOption("--trace-id must not be 0");
      import_.format = etm_;
    } else if (std::filesystem::is_regular_file(import_.trace, error) && !import_.trace.ends_with("snapshot.ini")) {
      throw BadOption(import_.trace + " is no snapshot's folder; tell its format with --pt, --etm or --spe");
    } else {
      import_.format = ImportOptions::Snapshot{};
    }
  }

  ImportOptions import_;
  std::string source_;                           ///< the flag that named the trace
  std::map<std::string, std::string> settings_;  ///< the flags that were given, and the source that each is for
  RawPt pt_;
  ImportOptions::Etm etm_;
  ImportOptions::Spe spe_;
  std::string output_;
};

const Registration kImport("import", "Wrap raw trace and its code into a bundle", make_command<Import>);

}  // namespace
}  // namespace ptdecode::tools

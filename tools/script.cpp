#include "ptdecode/script.h"

#include "analysis/common/split.h"
#include "output/script/field_names.h"
#include "tools/perf_link.h"
#include "tools/shared_options.h"
#include "tools/terminal.h"

namespace ptdecode::tools {
namespace {

std::vector<std::string> field_names() {
  std::vector<std::string> names;
  for (const std::string_view name : split(script::kFieldNames, ' ')) {
    if (name != "metric") names.emplace_back(name);  // it is known only to be refused
  }
  return names;
}

class Script final : public Command {
  void declare(Options& options) override {
    input_.declare(options);
    itrace_.declare(options);
    decode_.declare(options);
    declare_selection(options);
    declare_format(options);
    declare_shorthands(options);
    declare_records(options);
    options.example("--itrace=be -F +flags,+addr --ns", "Every branch, and decode errors");
    options.example("--call-ret-trace --graph-function parse", "The calls and returns inside one function");
    options.example("--insn-trace=disasm --last 100", "Each thread's last 100 instructions");
    options.example("--itrace=i10usg --time +2s,+1ms", "A call chain every 10 microseconds, for one millisecond");
  }

  void declare_selection(Options& options) {
    options.value("--addr-range", "N", decode_.filter.address_range, "The bytes that each address of -S stands for");
    options.value("--last", "N", script_.last, "Only each thread's last N samples");
    options.list("--graph-function", "LIST", script_.graph_functions, "Only these functions and what they call");
    options.value("--dlfilter", "FILE", script_.dlfilter, "A plug-in with perf's interface that filters samples");
    options.value("--dlarg", "TEXT", script_.dlargs, "An argument for the plug-in; may be repeated");
  }

  void declare_format(Options& options) {
    const auto format = [this](const std::string& name) {
      if (name != "text" && name != "jsonl") throw std::runtime_error("--format is text or jsonl, not '" + name + "'");
      script_.format = name == "text" ? ScriptOptions::Format::Text : ScriptOptions::Format::JsonLines;
    };
    const auto times = [this](ScriptOptions::Times chosen) {
      return [this, chosen] {
        if (script_.times != ScriptOptions::Times::Absolute && script_.times != chosen) {
          throw std::runtime_error("--reltime and --deltatime exclude each other");
        }
        script_.times = chosen;
      };
    };
    const auto clear = [](bool& target) { return [&target] { target = false; }; };
    options.value("--format", "NAME", format, "text (perf's) or jsonl");
    options.choices({"text", "jsonl"});
    options.value("-F,--fields", "LIST", script_.fields, "Fields to print, or +FIELD and -FIELD to add and remove");
    options.choices(field_names());
    options.note_words("Fields of -F", field_names());
    options.flag("--ns", script_.nanoseconds, "Times in nanoseconds");
    options.flag("--reltime", times(ScriptOptions::Times::Relative), "Times since the first line");
    options.flag("--deltatime", times(ScriptOptions::Times::Delta), "Times since the line before");
    options.flag("--xed", script_.disassemble, "Disassemble the fields insn and brstackinsn");
    options.flag("--full-source-path", script_.full_source_path, "Whole paths in the field srcline");
    options.value("--max-blocks", "N", script_.max_blocks, "The most blocks in the field brstackinsn");
    options.flag("-G,--hide-call-graph", clear(script_.call_chains), "Leave call chains out");
    options.value("--max-stack", "N", script_.max_stack, "The most frames in a recorded call chain (127)");
    options.list("--stop-bt", "LIST", script_.stop_bt, "End call chains at these symbols");
    options.flag("--inline", script_.inlines, "Add inlined functions to call chains");
    options.flag("--no-inline", clear(script_.inlines), "Do not (the default)");
    options.flag("--header", script_.header, "Begin with how the recording was made");
    options.flag("--header-only", header_only_, "Print only that");
  }

  void declare_shorthands(Options& options) {
    const auto instructions = [this](const std::optional<std::string>& value) {
      const std::string form = value.value_or("");
      if (!form.empty() && form != "raw" && form != "disasm") throw std::runtime_error("--insn-trace is raw or disasm");
      use_shorthand("i0nse", form == "disasm" ? "+disasm" : "+insn", "-event,-period");
    };
    const auto calls = [this] {
      use_shorthand("cewp", "+callindent", "-ip,-addr,-event,-period");
      script_.align_dsos = true;
    };
    const auto returns = [this] { use_shorthand("crewp", "+callindent", "-ip,-addr,-event,-period,+flags"); };
    options.optional_value("--insn-trace", "raw|disasm", instructions, "Every instruction");
    options.choices({"raw", "disasm"});
    options.flag("--call-trace", calls, "Calls, indented");
    options.flag("--call-ret-trace", returns, "Calls and returns, indented");
  }

  void declare_records(Options& options) {
    ScriptOptions::Events& show = script_.show;
    options.flag("--show-task-events", show.task, "Print comm, fork and exit records");
    options.flag("--show-mmap-events", show.mmap, "Print mmap records");
    options.flag("--show-switch-events", show.context_switch, "Print context switches");
    options.flag("--show-namespace-events", show.namespaces, "Print namespace records");
    options.flag("--show-cgroup-events", show.cgroup, "Print cgroup records");
    options.flag("--show-lost-events", show.lost, "Print records of lost events");
    options.flag("--show-bpf-events", show.bpf, "Print BPF and ksymbol records");
    options.flag("--show-text-poke-events", show.text_poke, "Print text pokes and ksymbol records");
  }

  void use_shorthand(const char* itrace, const char* added_fields, const char* text_fields) {
    itrace_ = {.given = true, .text = itrace};
    script_.nanoseconds = true;
    script_.fields.emplace_back(added_fields);
    text_only_.push_back(script_.fields.size());
    script_.fields.emplace_back(text_fields);
  }

  int run() override {
    const bool json = script_.format == ScriptOptions::Format::JsonLines;
    if (json && header_only_) throw std::runtime_error("--format jsonl does not go with --header-only");
    for (const size_t index : text_only_) {
      if (json) script_.fields[index].clear();
    }
    const Trace trace = input_.open();
    start_pager();
    if (header_only_) {
      write_header(trace, print);
      return 0;
    }
    script_.decode = decode_.decode_options(trace, script_.times == ScriptOptions::Times::Relative);
    script_.filter = decode_.filter;
    script_.itrace = itrace_.text;
    script_.decode_trace = itrace_.decode_trace;
    script_.all_or_nothing = can_hand_over();
    itrace_.write_log(trace, script_.decode, print);
    size_t pieces = 0;
    write_script(trace, script_, [&](std::string_view text) {
      ++pieces;
      script_.dlfilter.empty() ? print(text) : print_through_stdio(text);
    });
    flush_stdio();
    const bool filtered = decode_.filters_samples() || !script_.graph_functions.empty();
    if (filtered && pieces == (json ? 1 : 0)) warn_after_run("no sample passes the filters");
    return 0;
  }

  InputOptions input_;
  ItraceChoice itrace_;
  DecodeChoice decode_;
  ScriptOptions script_;
  std::vector<size_t> text_only_;  ///< the lists in `script_.fields` with which shorthands lay out their text
  bool header_only_ = false;
};

const Registration kScript("script", "Print the samples, as perf script does", make_command<Script>);

}  // namespace
}  // namespace ptdecode::tools

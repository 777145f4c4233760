#include "tools/shared_options.h"
#include "ptdecode/calls.h"
#include "ptdecode/errors.h"

#include <sys/stat.h>
#include <unistd.h>

#include <stdexcept>

#include "tools/terminal.h"

namespace ptdecode::tools {
namespace {

constexpr unsigned kMostJobs = 1024;

std::vector<std::pair<std::string, Trace>> opened;  ///< each after the start of its warnings
std::vector<std::string> late_warnings;
bool read_standard_input = false;

/// As perf does, prefer a pipe on standard input, but not to a perf.data that is there: scripts inherit idle pipes.
std::string default_input() {
  struct stat status {};
  const bool piped = fstat(STDIN_FILENO, &status) == 0 && S_ISFIFO(status.st_mode);
  return piped && access("perf.data", F_OK) != 0 ? "-" : "perf.data";
}

/// The library's line, with the advice that only a command line can follow.
std::string advised_line(const Trouble& trouble) {
  return trouble.line() +
         (trouble.kind == Trouble::Kind::Gap && trouble.remedy.empty() ? " (--itrace=e shows where)" : "");
}

}  // namespace

void InputOptions::declare_file(Options& options, const char* help) {
  const auto add = [this](const std::string& path) { paths_.push_back(path); };
  const auto nothing = [] {};
  options.positional("FILE", add, help != nullptr ? help : "The recording: perf.data by default, - for standard input");
  options.value("-i,--input", "FILE", add, "The same");
  options.flag("-f,--force", nothing, "As in perf; a file's owner is never checked");
}

void InputOptions::declare(Options& options, const char* file_help) {
  declare_file(options, file_help);
  options.value("--symfs", "DIR", open_.symfs, "Look for binaries as if DIR were the root");
  options.value("--binaries", "DIR", open_.binaries, "Also look for binaries in DIR; may be repeated");
  options.value("--buildid-dir", "DIR", open_.build_id_cache, "perf's build-id cache (~/.debug)");
  options.value("-k,--vmlinux", "FILE", open_.vmlinux, "The kernel's image");
  options.value("--kallsyms", "FILE", open_.kallsyms, "The kernel's symbols");
  options.value("--guestkallsyms", "FILE", open_.guests.kallsyms,
                "A guest kernel's symbols; kcore beside it has its code");
  options.value("--guestvmlinux", "FILE", open_.guests.vmlinux, "A guest kernel's image");
  options.value("--guestmount", "DIR", open_.guests.mount, "Each guest's root is DIR/PID, by its hypervisor's pid");
  options.flag("--guest-code", open_.guests.code, "Guests run the hypervisor's own code, as in KVM's tests");
}

std::vector<std::string> InputOptions::paths() const { return paths_.empty() ? std::vector{default_input()} : paths_; }

Trace InputOptions::open(const OpenOptions& options) const {
  const std::vector<std::string> all = paths();
  if (all.size() > 1) throw std::runtime_error("expected one recording, but got '" + all[0] + "' and '" + all[1] + "'");
  read_standard_input |= all[0] == "-";
  return opened.emplace_back("", Trace::open(all[0], options)).second;
}

Trace InputOptions::open_one_of_several(const std::string& path, const OpenOptions& options) {
  read_standard_input |= path == "-";
  return opened.emplace_back(path + ": ", Trace::open(path, options)).second;
}

RecordingSet InputOptions::recordings(const std::string& times) const {
  const auto tell = [](const std::string& line) {
    hide_progress();
    complain(line);
  };
  RecordingSet set{paths(), open_, times};
  set.trouble = [tell, several = has_several()](const std::string& path, const Trouble& trouble) {
    tell((several ? path + ": " : "") + advised_line(trouble));
  };
  if (has_several()) set.skip = [tell](const std::string& cause) { tell("skipped: " + cause); };
  return set;
}

void warn_after_run(std::string line) { late_warnings.push_back(std::move(line)); }

std::vector<std::string> take_warnings() {
  std::vector<std::string> lines;
  for (const auto& [start, trace] : opened) {
    for (const Trouble& trouble : trace.troubles()) {
      lines.push_back(start + advised_line(trouble));
    }
  }
  opened.clear();
  lines.insert(lines.end(), late_warnings.begin(), late_warnings.end());
  late_warnings.clear();
  return lines;
}

bool consumed_standard_input() { return read_standard_input; }

void DecodeChoice::declare_jobs(Options& options) {
  options.value("--jobs", "N", jobs_, "Threads to use; by default one for each available cpu");
}

void DecodeChoice::declare(Options& options, bool short_dsos) {
  const auto set_cpus = [this](const std::string& text) { cpus_ = parse_cpus(text); };
  declare_jobs(options);
  options.value("--time", "RANGES", times_, "Only these times: START,STOP, or a share such as 10%/2");
  options.value("--call", "ID", call_, "Only this call: FUNCTION#N, as calls --function shows it");
  options.value("-C,--cpu", "LIST", set_cpus, "Only these cpus, such as 0,2-5");
  options.list("--pid", "LIST", filter.pids, "Only these processes");
  options.list("--tid", "LIST", filter.tids, "Only these threads");
  options.list("-c,--comms", "LIST", filter.comms, "Only threads with these names");
  options.list(short_dsos ? "-d,--dsos" : "--dsos", "LIST", filter.dsos, "Only code in these binaries");
  options.list("-S,--symbols", "LIST", filter.symbols, "Only this code");
  options.note("Times",
               "  1234.5,1234.6    seconds on perf's clock, or with a unit: ns, us, ms, s\n"
               "  +2s,+10ms        from 2 s after the recording's start, for 10 ms\n"
               "  10%/2  0%-10%    the second tenth of the recording; the first tenth\n");
  options.note("Ways to name code",
               "  app::Codec::encode  encode  'parse_*'  server.cpp:28  encode+0x1c  libz.so.1+0x3c40  0x401234\n");
}

bool DecodeChoice::filters_samples() const {
  return !filter.pids.empty() || !filter.tids.empty() || !filter.comms.empty() || !filter.dsos.empty() ||
         !filter.symbols.empty();
}

bool DecodeChoice::chooses_part() const { return has_call() || filters_samples() || !times_.empty() || !cpus_.empty(); }

DecodeOptions DecodeChoice::options_without_times() const {
  if (has_call()) throw BadOption("--call goes with only one recording, in which the calls are numbered");
  return common_options();
}

DecodeOptions DecodeChoice::common_options() const {
  if (jobs_ > kMostJobs) throw std::runtime_error("--jobs can be at most " + std::to_string(kMostJobs));
  return {.jobs = jobs_, .cpus = cpus_, .progress = show_progress};
}

DecodeOptions DecodeChoice::decode_options(const Trace& trace, bool relative_times) const {
  DecodeOptions options = common_options();
  if (!times_.empty()) options.times = parse_times(trace, times_, relative_times);
  if (has_call()) options.call = find_call(trace, call_, options);
  return options;
}

void ItraceChoice::declare(Options& options) {
  const auto choose = [this](const std::optional<std::string>& value) { *this = {true, true, value}; };
  const auto refuse = [this] { *this = {false, false, std::nullopt}; };
  options.optional_value("--itrace", "LETTERS", choose, "What to make of the trace, as in perf: b, cr, i10us, ...");
  options.flag("--no-itrace", refuse, "Do not decode the trace");
  options.note("Letters of --itrace",
               "  i[PERIOD]  instructions: i100us (the default), i1000i, i0 for all; units i, t, ns, us, ms\n"
               "  y[PERIOD]  cycles                           b  branches          c  calls only   r  returns only\n"
               "  g[DEPTH]   add call chains (16)             G  add them to recorded samples\n"
               "  l[COUNT]   add branch stacks (64)           L  add them to recorded samples\n"
               "  e          decode errors; e-o without overflows, e-l without lost data\n"
               "  x          transactions                     w  PTWRITE           p  power events\n"
               "  o          PEBS samples                     I  Event Trace       A  approximate IPC\n"
               "  q, qq      quick: do not walk the code      Z  ignore times      T  trust the trace's times\n"
               "  sCOUNT     skip the first samples           d  write a log; d+o to standard output\n");
}

}  // namespace ptdecode::tools

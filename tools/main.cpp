#include <fmt/core.h>
#include <malloc.h>
#include <sys/mman.h>
#include <unistd.h>

#include <csignal>
#include <system_error>

#include "analysis/common/suggestions.h"
#include "ptdecode/text.h"
#include "session/bus_errors.h"
#include "tools/help.h"
#include "tools/parser.h"
#include "tools/perf_link.h"
#include "tools/shared_options.h"
#include "tools/terminal.h"

namespace ptdecode::tools {
namespace {

constexpr int kFailure = 2;

int run_command(const Registration& registration, const std::vector<std::string>& arguments, bool as_perf) {
  const std::unique_ptr<Command> command = registration.make();
  Options options;
  command->declare(options);
  // To perf, an argument that is no option names a script or a symbol, not the input.
  const std::optional<std::string> help = parse(registration, options, arguments, !as_perf);
  if (!help) return command->run();
  if (as_perf) throw Unsupported("--help is perf's");
  print(*help + help_ending(registration, options));
  return 0;
}

const Registration& command_named(const std::string& name) {
  if (const Registration* command = Registration::find(name)) return *command;
  Suggestions suggestions(name);
  for (const Registration* command : Registration::all()) suggestions.consider(command->name);
  for (const char* other : {"help", "--help", "--version"}) suggestions.consider(other);
  const std::string question = suggestions.question();
  throw Unsupported(
      fmt::format("there is no command '{}'{}", name, question.empty() ? "; see ptdecode --help" : question));
}

int dispatch(const std::vector<std::string>& arguments, bool as_perf) {
  const std::string name = arguments.empty() ? "" : arguments[0];
  if (as_perf && !stands_in_for_perf(name)) throw Unsupported(fmt::format("'{}' is left to perf", name));
  if (arguments.empty()) {
    print(usage());
    return kFailure;
  }
  const std::vector<std::string> rest(arguments.begin() + 1, arguments.end());
  const auto is_help = [](const std::string& word) { return word == "help" || word == "--help" || word == "-h"; };
  if (is_help(name) && !rest.empty() && !is_help(rest[0]))
    return run_command(command_named(rest[0]), {"--help"}, false);
  if (is_help(name)) {
    print(usage());
  } else if (name == "--version" || name == "-V") {
    print("ptdecode " PTDECODE_VERSION "\n");
  } else if (name == "__complete") {  // for the scripts in manual/
    print(completions(rest));
  } else {
    return run_command(command_named(name), rest, as_perf);
  }
  return 0;
}

/// Page faults on fresh heap are a tenth of a short run, so the main thread's first heap gets huge pages.
void prepare_heap() {
  constexpr int kFirstHeap = 32 << 20;
  constexpr int kLargestBlock = 16 << 20;
  constexpr uintptr_t kPage = 64 << 10;  // or a multiple of it
  mallopt(M_MMAP_THRESHOLD, kLargestBlock);
  mallopt(M_TOP_PAD, kFirstHeap);
  char* const start = static_cast<char*>(sbrk(0));
  void* const volatile growth = std::malloc(kLargestBlock / 2);
  std::free(growth);
  char* const aligned = start + (0 - reinterpret_cast<uintptr_t>(start)) % kPage;
  madvise(aligned, std::max<ptrdiff_t>(static_cast<char*>(sbrk(0)) - aligned, 0), MADV_HUGEPAGE);
}

int run(int argc, char** argv) {
  prepare_heap();
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  catch_bus_errors();
  const bool as_perf = is_named_perf();
  int status = kFailure;
  std::vector<std::string> lines;
  try {
    status = dispatch({argv + 1, argv + argc}, as_perf);
    lines = take_warnings();
  } catch (const Unsupported& error) {
    lines = {error.what()};
    if (can_hand_over()) {
      finish_pager();
      hand_over(argv);
    }
    if (as_perf && !consumed_standard_input()) lines[0] += " (and no other perf on PATH can be run)";
  } catch (const std::system_error& error) {
    if (error.code() == std::errc::broken_pipe) {
      status = 0;  // the reader has all that it wants
    } else {
      lines = {error.what()};
    }
  } catch (const std::bad_alloc&) {
    lines = {"out of memory"};
  } catch (const std::exception& error) {
    lines = {error.what()};
  }
  hide_progress();
  finish_pager();
  for (const std::string& line : lines) complain(line);
  return status;
}

}  // namespace
}  // namespace ptdecode::tools

// NOLINTNEXTLINE(bugprone-exception-escape): only reporting a failure can still throw
int main(int argc, char** argv) { return argc > 0 ? ptdecode::tools::run(argc, argv) : 2; }

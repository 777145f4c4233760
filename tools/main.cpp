#include <fmt/core.h>

#include <csignal>
#include <system_error>

#include "ptdecode/text.h"
#include "session/bus_errors.h"
#include "tools/parser.h"
#include "tools/perf_link.h"
#include "tools/shared_options.h"
#include "tools/terminal.h"

namespace ptdecode::tools {
namespace {

constexpr int kFailure = 2;

std::string usage() {
  std::string text = "Decodes the hardware traces in perf.data.\nUsage: ptdecode COMMAND [OPTIONS] [FILE]\n\n";
  for (const Registration* command : Registration::all()) {
    text += fmt::format("  {:14}{}\n", command->name, command->summary);
  }
  return text + "\nptdecode COMMAND --help lists a command's options.\n";
}

int run_command(const Registration& registration, const std::vector<std::string>& arguments, bool as_perf) {
  const std::unique_ptr<Command> command = registration.make();
  Options options;
  command->declare(options);
  // To perf, an argument that is no option names a script or a symbol, not the input.
  const std::optional<std::string> help = parse(registration, options, arguments, !as_perf);
  if (!help) return command->run();
  if (as_perf) throw Unsupported("--help is perf's");
  print(*help);
  return 0;
}

int dispatch(const std::vector<std::string>& arguments, bool as_perf) {
  const std::string name = arguments.empty() ? "" : arguments[0];
  if (as_perf && !stands_in_for_perf(name)) throw Unsupported(fmt::format("'{}' is left to perf", name));
  for (const Registration* command : Registration::all()) {
    if (name == command->name) return run_command(*command, {arguments.begin() + 1, arguments.end()}, as_perf);
  }
  if (name.empty()) throw std::runtime_error("no command given; see ptdecode --help");
  if (name == "--version") {
    print("ptdecode " PTDECODE_VERSION "\n");
  } else if (name == "--help" || name == "-h" || name == "help") {
    print(usage());
  } else {
    throw Unsupported(fmt::format("there is no command '{}'; see ptdecode --help", name));
  }
  return 0;
}

int run(int argc, char** argv) {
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

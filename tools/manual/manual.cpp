// usage: ptdecode_manual TEMPLATE OUTPUT
// Writes the man page, with the subcommands and options that the program declares in place of @COMMANDS@.
#include <fmt/core.h>

#include <fstream>

#include "analysis/common/split.h"
#include "output/output_file.h"
#include "tools/help.h"

namespace ptdecode::tools {
namespace {

std::string roff(std::string_view text) {
  std::string escaped = "\\&";  // so that a leading dot is text
  for (const char letter : text) escaped += letter == '-' ? "\\-" : letter == '\\' ? "\\e" : std::string(1, letter);
  return escaped;
}

std::string tag_of(const Options::Option& option) {
  std::string names;
  for (const char letter : option.names) names += letter == ',' ? ", " : std::string(1, letter);
  switch (option.kind) {
    case Options::Kind::Flag: return fmt::format("\\fB{}\\fR", roff(names));
    case Options::Kind::Value: return fmt::format("\\fB{}\\fR \\fI{}\\fR", roff(names), roff(option.meta));
    case Options::Kind::OptionalValue: return fmt::format("\\fB{}\\fR[=\\fI{}\\fR]", roff(names), roff(option.meta));
    default: return fmt::format("\\fI{}\\fR", roff(names));
  }
}

std::string commands() {
  std::string text;
  for (const Registration* registration : Registration::all()) {
    text += fmt::format(".SS {}\n{}.\n", roff(registration->name), roff(registration->summary));
    const std::unique_ptr<Command> command = registration->make();
    Options options;
    command->declare(options);
    for (const Options::Option& option : options.all()) {
      text += fmt::format(".TP\n{}\n{}.\n", tag_of(option), roff(option.help));
    }
    text += ".PP\n.EX\n";
    const std::string ending = help_ending(*registration, options);
    for (const std::string_view line : split(ending, '\n')) text += roff(line) + "\n";
    text += ".EE\n";
  }
  return text;
}

void write_page(const std::string& source, const std::string& path) {
  std::ifstream lines(source);
  if (!lines) throw std::runtime_error("cannot read " + source);
  OutputFile page(path);
  for (std::string line; std::getline(lines, line);) page.write(line == "@COMMANDS@" ? commands() : line + "\n");
  page.commit();
}

}  // namespace
}  // namespace ptdecode::tools

int main(int argc, char** argv) {
  try {
    if (argc != 3) throw std::runtime_error("expected TEMPLATE OUTPUT");
    ptdecode::tools::write_page(argv[1], argv[2]);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "ptdecode_manual: %s\n", error.what());
    return 1;
  }
  return 0;
}

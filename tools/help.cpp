#include "tools/help.h"

#include <fmt/core.h>

#include <algorithm>

namespace ptdecode::tools {
namespace {

/// The words that start with what the user has typed so far.
class Candidates {
 public:
  explicit Candidates(std::string_view typed) : typed_(typed) {}

  void add(std::string_view word, std::string_view description) {
    if (word.starts_with(typed_)) lines_ += fmt::format("{}\t{}\n", word, description);
  }

  /// The values of `option`, each after `lead`.
  void add_choices(const Options::Option& option, std::string lead) {
    // The elements of a list before its last stay as they are.
    lead = typed_.substr(0, std::max(lead.size(), typed_.find_last_of(",+") + 1));
    for (const std::string& choice : option.choices) add(lead + choice, "");
  }

  const std::string& lines() const { return lines_; }

 private:
  std::string_view typed_;
  std::string lines_;
};

const Options::Option* option_named(const Options& options, std::string_view name) {
  for (const Options::Option& option : options.all()) {
    if (std::ranges::count(option.spellings(), name) != 0) return &option;
  }
  return nullptr;
}

void add_for_options(const Options& options, std::string_view before, std::string_view typed, Candidates& candidates) {
  if (const Options::Option* option = option_named(options, before); option && option->kind == Options::Kind::Value) {
    return candidates.add_choices(*option, "");
  }
  if (const size_t equals = typed.find('='); equals != std::string_view::npos) {
    const Options::Option* option = option_named(options, typed.substr(0, equals));
    if (option != nullptr) candidates.add_choices(*option, std::string(typed.substr(0, equals + 1)));
  } else if (typed.starts_with('-')) {
    candidates.add("--help", "List the options");
    for (const Options::Option& option : options.all()) {
      for (const std::string& name : option.spellings()) candidates.add(name, option.help);
    }
  }
}

}  // namespace

std::string usage() {
  std::string text = "Decodes the hardware traces in perf.data.\nUsage: ptdecode COMMAND [OPTIONS] [FILE]\n\n";
  for (const Registration* command : Registration::all()) {
    text += fmt::format("  {:14}{}\n", command->name, command->summary);
  }
  return text +
         "\nExamples:\n"
         "  ptdecode check perf.data\n"
         "  ptdecode calls --function handle_request --explain\n"
         "  ptdecode export -o trace.html\n"
         "\nptdecode help COMMAND lists a command's options, and ptdecode -V prints the version.\n";
}

std::string help_ending(const Registration& command, const Options& options) {
  std::string text;
  for (const Options::Note& note : options.notes()) text += fmt::format("{}:\n{}\n", note.title, note.text);
  if (!options.examples().empty()) text += "Examples:\n";
  for (const Options::Example& example : options.examples()) {
    text += fmt::format("  # {}\n  ptdecode {} {}\n", example.purpose, command.name, example.arguments);
  }
  return text;
}

std::string completions(std::span<const std::string> words) {
  if (words.empty()) return "";
  Candidates candidates(words.back());
  if (words.size() == 1 || (words.size() == 2 && words[0] == "help")) {
    for (const Registration* command : Registration::all()) candidates.add(command->name, command->summary);
    if (words.size() == 1) {
      candidates.add("help", "List the commands, or a command's options");
      candidates.add("--help", "List the commands");
      candidates.add("--version", "Print the version");
    }
  } else if (const Registration* registration = Registration::find(words[0])) {
    const std::unique_ptr<Command> command = registration->make();
    Options options;
    command->declare(options);
    add_for_options(options, words[words.size() - 2], words.back(), candidates);
  }
  return candidates.lines();
}

}  // namespace ptdecode::tools

// The only file that includes CLI11, which is slow to compile.
#include "tools/parser.h"

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <map>

#include "analysis/common/suggestions.h"
#include "ptdecode/errors.h"
#include "ptdecode/text.h"

namespace ptdecode::tools {
namespace {

// CLI11 reads `--name=` as `--name`, and gives that the value "true". No argument can hold a NUL, so these can tell
// the three apart.
const std::string kNoValue("\0none", 5);
const std::string kEmptyValue("\0empty", 6);

class HelpFormatter final : public CLI::Formatter {
 public:
  explicit HelpFormatter(const std::map<const CLI::Option*, const Options::Option*>& declared) : declared_(declared) {
    column_width(36);
  }

  std::string make_option_name(const CLI::Option* option, bool positional) const override {
    const auto found = declared_.find(option);
    return found != declared_.end() ? found->second->names : Formatter::make_option_name(option, positional);
  }

  std::string make_option_opts(const CLI::Option* option) const override {
    const auto found = declared_.find(option);
    if (found == declared_.end()) return "";
    const Options::Option& declared = *found->second;
    if (declared.kind == Options::Kind::OptionalValue) return "[=" + declared.meta + "]";
    return declared.kind == Options::Kind::Value ? " " + declared.meta : "";
  }

 private:
  const std::map<const CLI::Option*, const Options::Option*>& declared_;
};

CLI::Option* add(CLI::App& app, const Options::Option& option) {
  if (option.kind == Options::Kind::Flag || option.kind == Options::Kind::OptionalValue) {
    std::string names;
    for (const std::string& name : option.spellings()) {
      names.append(names.empty() ? "" : ",").append(name).append("{").append(kNoValue).append("}");
    }
    return app.add_flag(names, option.help)->take_all();
  }
  CLI::Option* added = app.add_option(option.names, CLI::callback_t(), option.help)->take_all();
  return option.kind == Options::Kind::Positional ? added->expected(0, -1)->allow_extra_args() : added;
}

void fill_omitted_values(const Options& options, std::vector<std::string>& arguments) {
  for (const Options::Option& option : options.all()) {
    if (option.kind != Options::Kind::Value || !option.meta.starts_with('[')) continue;
    const std::vector<std::string> names = option.spellings();
    for (auto at = arguments.begin(); at != arguments.end(); ++at) {
      const bool omitted = at + 1 == arguments.end() || at[1].starts_with('-');
      if (omitted && std::count(names.begin(), names.end(), *at) != 0) at = arguments.insert(at + 1, kEmptyValue);
    }
  }
}

std::string similar_options(const Options& options, const std::string& unknown) {
  if (!unknown.starts_with("--")) return "";
  Suggestions suggestions(unknown.substr(2));
  suggestions.consider("help", "--help");
  for (const Options::Option& option : options.all()) {
    for (const std::string& name : option.spellings()) {
      if (name.starts_with("--")) suggestions.consider(name.substr(2), name);
    }
  }
  return suggestions.question();
}

}  // namespace

std::optional<std::string> parse(const Registration& command, const Options& options,
                                 std::vector<std::string> arguments, bool allow_positional) {
  const std::string name = std::string("ptdecode ") + command.name;
  CLI::App app(command.summary, name);
  std::map<const CLI::Option*, const Options::Option*> declared;
  for (const Options::Option& option : options.all()) {
    if (allow_positional || option.kind != Options::Kind::Positional) declared[add(app, option)] = &option;
  }
  app.formatter(std::make_shared<HelpFormatter>(declared));
  app.allow_extras();

  std::vector<std::string>* const program = options.program_target();
  const auto separator = program != nullptr ? std::ranges::find(arguments, "--") : arguments.end();
  const std::vector<std::string> after_separator(separator + (separator != arguments.end() ? 1 : 0), arguments.end());
  arguments.erase(separator, arguments.end());
  for (std::string& argument : arguments) {
    if (argument.starts_with("--") && argument.find('=') == argument.size() - 1) argument += kEmptyValue;
  }
  fill_omitted_values(options, arguments);
  std::reverse(arguments.begin(), arguments.end());
  try {
    app.parse(arguments);
  } catch (const CLI::CallForHelp&) {
    return app.help();
  }
  for (const std::string& extra : app.remaining()) {
    if (extra == "--") continue;
    const std::string unknown = extra.substr(0, extra.find('='));
    const std::string question = similar_options(options, unknown);
    throw Unsupported(std::string(command.name) + " does not support '" + unknown + "'" +
                      (!question.empty()    ? question
                       : program != nullptr ? "; put -- before the program, or see " + name + " --help"
                                            : "; see " + name + " --help"));
  }

  std::map<const CLI::Option*, size_t> uses;
  for (const CLI::Option* option : app.parse_order()) {
    std::string text = option->results().at(uses[option]++);
    if (text.ends_with(kEmptyValue)) text.resize(text.size() - kEmptyValue.size());
    if (program != nullptr && !program->empty() && declared.at(option)->kind != Options::Kind::Positional) {
      throw BadOption("put -- before the program, so that its options are not taken for ptdecode's");
    }
    declared.at(option)->action(text == kNoValue ? std::nullopt : std::optional(text));
  }
  if (program != nullptr && !program->empty() && !after_separator.empty()) program->emplace_back("--");
  if (program != nullptr) program->insert(program->end(), after_separator.begin(), after_separator.end());
  return std::nullopt;
}

}  // namespace ptdecode::tools

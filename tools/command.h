// What a subcommand is, and how it declares its options. To add one, add a file to this folder:
//
//   class Count final : public Command {
//     void declare(Options& options) override { input_.declare(options); options.flag("-a,--all", all_, "Help"); }
//     int run() override { const Trace trace = input_.open(); ...; print(text); return 0; }
//     InputOptions input_;
//     bool all_ = false;
//   };
//   const Registration kCount("count", "Count something", make_command<Count>);
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace ptdecode::tools {

/// The options of one subcommand. `names` is a list such as "-i,--input", and `meta` names the value in the help.
/// Options take effect in the order of the command line, each time they are given. Actions throw on a bad value.
class Options {
 public:
  enum class Kind { Flag, Value, OptionalValue, Positional };
  using Action = std::function<void(const std::optional<std::string>&)>;
  using ValueAction = std::function<void(const std::string&)>;

  struct Option {
    Kind kind;
    std::string names;
    std::string meta;
    std::string help;
    Action action;
    std::vector<std::string> choices{};  ///< values that completion offers

    /// The elements of `names`; none for a positional argument.
    std::vector<std::string> spellings() const;
  };

  /// A paragraph of the help. Its lines are indented, and each ends with a newline.
  struct Note {
    std::string title;
    std::string text;
  };

  struct Example {
    std::string arguments;  ///< what follows the subcommand's name
    std::string purpose;
  };

  void flag(const char* names, bool& target, const char* help);
  void flag(const char* names, std::function<void()> action, const char* help);

  /// With `meta` in brackets, the value is empty if another option, or nothing, follows.
  void value(const char* names, const char* meta, ValueAction action, const char* help);
  void value(const char* names, const char* meta, std::string& target, const char* help);
  void value(const char* names, const char* meta, unsigned& target, const char* help);
  void value(const char* names, const char* meta, std::uint64_t& target, const char* help);
  void value(const char* names, const char* meta, double& target, const char* help);

  /// Each use adds one element.
  void value(const char* names, const char* meta, std::vector<std::string>& target, const char* help);

  /// Each use adds the elements of "a,b,c". As in perf, "file://PATH" stands for the lines of a file.
  void list(const char* names, const char* meta, std::vector<std::string>& target, const char* help);
  void list(const char* names, const char* meta, std::vector<int>& target, const char* help);

  /// `--name` or `--name=VALUE`, never `--name VALUE`.
  void optional_value(const char* name, const char* meta, Action action, const char* help);

  /// The action gets each argument that is no option.
  void positional(const char* meta, ValueAction action, const char* help);

  /// A program and its arguments: all after "--", or the last arguments if none of them is an option.
  void program(const char* meta, std::vector<std::string>& target, const char* help);

  /// Only what follows "--", for a program that the subcommand chooses.
  void pass_on_to(std::vector<std::string>& target) { program_ = &target; }
  std::vector<std::string>* program_target() const { return program_; }

  /// The values of the option that was declared last, for completion.
  void choices(std::vector<std::string> values) { options_.back().choices = std::move(values); }

  /// Every subcommand has at least one example.
  void example(const char* arguments, const char* purpose) { examples_.push_back({arguments, purpose}); }
  void note(const char* title, std::string text) { notes_.push_back({title, std::move(text)}); }

  /// A note that lists `words`.
  void note_words(const char* title, const std::vector<std::string>& words);

  /// Declares the options and notes of `other` too, with `help_suffix` after their help. `on_use` is told of each use.
  void adopt(const Options& other, const std::function<void(const Option&)>& on_use,
             const std::string& help_suffix = "");

  const std::vector<Option>& all() const { return options_; }
  const std::vector<Note>& notes() const { return notes_; }
  const std::vector<Example>& examples() const { return examples_; }

 private:
  std::vector<Option> options_;
  std::vector<Note> notes_;
  std::vector<Example> examples_;
  std::vector<std::string>* program_ = nullptr;
};

class Command {
 public:
  virtual ~Command() = default;

  virtual void declare(Options& options) = 0;

  /// Returns the exit status. An exception becomes one line on standard error and status 2, except that under the
  /// name `perf`, Unsupported hands the command line to the real perf.
  virtual int run() = 0;
};

template <class T>
std::unique_ptr<Command> make_command() {
  return std::make_unique<T>();
}

/// A constant of this type adds a subcommand to the program.
struct Registration {
  using Factory = std::unique_ptr<Command> (*)();

  Registration(const char* name, const char* summary, Factory make);

  /// By name.
  static std::vector<const Registration*>& all();

  /// Null if there is none.
  static const Registration* find(std::string_view name);

  const char* name;
  const char* summary;
  Factory make;
};

}  // namespace ptdecode::tools

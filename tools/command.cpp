#include "tools/command.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <cstring>
#include <sstream>
#include <utility>

#include "analysis/common/split.h"
#include "tools/input_files.h"

namespace ptdecode::tools {
namespace {

template <class T>
T number(std::string_view names, std::string_view text) {
  T value{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  if (error != std::errc() || end != text.end()) {
    throw std::runtime_error(fmt::format("bad number '{}' for {}", text, names.substr(names.rfind(',') + 1)));
  }
  return value;
}

template <class T>
Options::ValueAction store_number(const char* names, T& target) {
  return [names, &target](const std::string& text) { target = number<T>(names, text); };
}

std::vector<std::string> elements(const std::string& text) {
  constexpr std::string_view kFile = "file://";
  std::vector<std::string> result;
  std::istringstream list(text);
  for (std::string element; std::getline(list, element, ',');) {
    if (!element.starts_with(kFile)) {
      result.push_back(element);
      continue;
    }
    for (std::string& line : read_list(element.substr(kFile.size()))) result.push_back(std::move(line));
  }
  return result;
}

}  // namespace

void Options::flag(const char* names, bool& target, const char* help) {
  const auto set = [&target] { target = true; };
  flag(names, set, help);
}

void Options::flag(const char* names, std::function<void()> action, const char* help) {
  const auto act = [names, action = std::move(action)](const std::optional<std::string>& text) {
    if (text) throw std::runtime_error(fmt::format("{} takes no value", names));
    action();
  };
  options_.push_back({Kind::Flag, names, "", help, act});
}

void Options::value(const char* names, const char* meta, ValueAction action, const char* help) {
  const auto act = [action = std::move(action)](const std::optional<std::string>& text) { action(text.value_or("")); };
  options_.push_back({Kind::Value, names, meta, help, act});
}

void Options::value(const char* names, const char* meta, std::string& target, const char* help) {
  const auto store = [&target](const std::string& text) { target = text; };
  value(names, meta, store, help);
}

void Options::value(const char* names, const char* meta, unsigned& target, const char* help) {
  value(names, meta, store_number(names, target), help);
}

void Options::value(const char* names, const char* meta, std::uint64_t& target, const char* help) {
  value(names, meta, store_number(names, target), help);
}

void Options::value(const char* names, const char* meta, double& target, const char* help) {
  value(names, meta, store_number(names, target), help);
}

void Options::value(const char* names, const char* meta, std::vector<std::string>& target, const char* help) {
  const auto add = [&target](const std::string& text) { target.push_back(text); };
  value(names, meta, add, help);
}

void Options::list(const char* names, const char* meta, std::vector<std::string>& target, const char* help) {
  const auto add = [&target](const std::string& text) {
    for (const std::string& element : elements(text)) target.push_back(element);
  };
  value(names, meta, add, help);
}

void Options::list(const char* names, const char* meta, std::vector<int>& target, const char* help) {
  const auto add = [names, &target](const std::string& text) {
    for (const std::string& element : elements(text)) target.push_back(number<int>(names, element));
  };
  value(names, meta, add, help);
}

void Options::optional_value(const char* name, const char* meta, Action action, const char* help) {
  options_.push_back({Kind::OptionalValue, name, meta, help, std::move(action)});
}

void Options::positional(const char* meta, ValueAction action, const char* help) {
  value(meta, meta, std::move(action), help);
  options_.back().kind = Kind::Positional;
}

void Options::program(const char* meta, std::vector<std::string>& target, const char* help) {
  program_ = &target;
  const auto add = [&target](const std::string& word) { target.push_back(word); };
  positional(meta, add, help);
}

void Options::note_words(const char* title, const std::vector<std::string>& words) {
  constexpr size_t kWidth = 100;
  std::string text;
  std::string line = " ";
  for (const std::string& word : words) {
    if (line.size() + word.size() >= kWidth) text += std::exchange(line, " ") + "\n";
    line += " " + word;
  }
  note(title, text + line + "\n");
}

void Options::adopt(const Options& other, const std::function<void(const Option&)>& on_use,
                    const std::string& help_suffix) {
  for (const Option& option : other.options_) {
    Option& adopted = options_.emplace_back(option);
    adopted.help += help_suffix;
    adopted.action = [option, on_use](const std::optional<std::string>& value) {
      on_use(option);
      option.action(value);
    };
  }
  notes_.insert(notes_.end(), other.notes_.begin(), other.notes_.end());
}

std::vector<std::string> Options::Option::spellings() const {
  if (kind == Kind::Positional) return {};
  const std::vector<std::string_view> all = split(names, ',');
  return {all.begin(), all.end()};
}

const Registration* Registration::find(std::string_view name) {
  const auto found = std::ranges::find_if(all(), [&](const Registration* command) { return name == command->name; });
  return found != all().end() ? *found : nullptr;
}

Registration::Registration(const char* name, const char* summary, Factory make)
    : name(name), summary(summary), make(make) {
  const auto later = [&](const Registration* other) { return std::strcmp(other->name, name) > 0; };
  all().insert(std::find_if(all().begin(), all().end(), later), this);
}

std::vector<const Registration*>& Registration::all() {
  static std::vector<const Registration*> registrations;
  return registrations;
}

}  // namespace ptdecode::tools

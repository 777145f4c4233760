// Lines of "ADDRESS COUNT", as editors, shells and spreadsheets save them.
#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <optional>

#include "output/report/pc_samples.h"
#include "ptdecode/errors.h"
#include "session/text_file.h"

namespace ptdecode::report {
namespace {

using Fields = std::vector<std::string_view>;

constexpr size_t kLongestQuote = 60;
constexpr std::string_view kDigits = "0123456789";

void replace_all(std::string& text, std::string_view what, std::string_view with) {
  std::string result;
  size_t done = 0;
  for (size_t at = 0; (at = text.find(what, done)) != std::string::npos; done = at + what.size()) {
    result.append(text, done, at - done).append(with);
  }
  if (done != 0) text = result.append(text, done);
}

/// In lower case, with plain spaces for those that group digits, and without the end mark of DOS.
std::string normalised(std::string_view line) {
  std::string text(line);
  std::erase(text, '\x1a');
  for (const char* space : {"\u00a0", "\u202f"}) replace_all(text, space, " ");
  for (char& letter : text) {
    if (letter >= 'A' && letter <= 'Z') letter += 'a' - 'A';
  }
  return text;
}

/// The first separator of a line is that of all its fields, so that "0x100;1,234" has two.
std::string_view separators_of(std::string_view line) {
  bool quoted = false;
  for (const std::string_view separator : {"\t", ";", "|", ","}) {
    for (size_t at = 0; at < line.size(); ++at) {
      quoted = (at != 0 && quoted) != (line[at] == '"');
      if (quoted || line[at] != separator[0]) continue;
      const bool ends_second_number = line[0] != '"' && kDigits.find(line[0]) != std::string_view::npos &&
                                      trimmed(line.substr(0, at), " ").find(' ') != std::string_view::npos;
      if (!ends_second_number) return separator;
    }
  }
  return " \t:";
}

/// Without quotes, padding and comments.
Fields fields_of(std::string_view line) {
  const std::string_view start = trimmed(line);
  if (start.starts_with('#') || start.starts_with("//") || start.starts_with("```")) return {};
  line = line.substr(0, std::min(line.find(" # "), line.find("\t# ")));
  const std::string_view separators = separators_of(trimmed(line));
  Fields fields;
  bool quoted = false;
  for (size_t begin = 0, at = 0; at <= line.size(); ++at) {
    if (at < line.size() && line[at] == '"') quoted = !quoted;
    if (at < line.size() && (quoted || separators.find(line[at]) == std::string_view::npos)) continue;
    const std::string_view field = trimmed(line.substr(begin, at - begin), " \t\"'=");
    if (!field.empty() || separators.size() == 1) fields.push_back(field);
    begin = at + 1;
  }
  return fields;
}

std::optional<u64> number(std::string_view digits, int base) {
  u64 value = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), value, base);
  return error == std::errc() && end == digits.end() ? std::optional(value) : std::nullopt;
}

std::optional<u64> parse_address(std::string_view field) {
  if (field.starts_with("0x")) field.remove_prefix(2);
  return number(field, 16);
}

/// Takes "1.234e+03", but not "1.23e+03", which may have lost a digit.
std::optional<u64> parse_scientific(std::string_view mantissa, std::string_view exponent) {
  const std::optional<u64> power = number(exponent.substr(exponent.starts_with('+') ? 1 : 0), 10);
  if (power == 0 && mantissa.size() == 1) return number(mantissa, 10);
  if (!power || mantissa.size() < 2 || mantissa[1] != '.' || mantissa.size() - 2 < *power) return std::nullopt;
  if (mantissa.find_first_not_of('0', 2 + *power) != std::string_view::npos) return std::nullopt;
  return number(mantissa[0] + std::string(mantissa.substr(2, *power)), 10);
}

/// Takes "1234", "1,234", "1 234", "1'234" and "1234.0". "1.234" is not whole, or is ambiguous.
std::optional<u64> parse_count(std::string_view field) {
  if (field.starts_with('+')) field.remove_prefix(1);
  if (const size_t e = field.find('e'); e != std::string_view::npos) {
    return parse_scientific(field.substr(0, e), field.substr(e + 1));
  }
  for (const std::string_view zeros : {".0", ".00", ",0", ",00"}) {
    if (field.ends_with(zeros)) field.remove_suffix(zeros.size());
  }
  const size_t first = field.find_first_not_of(kDigits);
  if (first == std::string_view::npos) return number(field, 10);
  const char separator = field[first];
  const size_t groups = (field.size() - first) / 4;
  if (first == 0 || first > 3 || field[0] == '0' || (field.size() - first) % 4 != 0) return std::nullopt;
  if (separator != ',' && separator != ' ' && separator != '\'' && (separator != '.' || groups < 2))
    return std::nullopt;
  std::string digits(field.substr(0, first));
  for (size_t at = first; at < field.size(); at += 4) {
    if (field[at] != separator) return std::nullopt;
    digits += field.substr(at + 1, 3);
  }
  return number(digits, 10);
}

bool has_digit(std::string_view field) { return field.find_first_of(kDigits) != std::string_view::npos; }

std::optional<size_t> column_named(const Fields& fields, std::initializer_list<std::string_view> beginnings) {
  for (const std::string_view beginning : beginnings) {
    for (size_t index = 0; index < fields.size(); ++index) {
      if (fields[index].starts_with(beginning)) return index;
    }
  }
  return std::nullopt;
}

/// Where the address and the count are.
struct Columns {
  size_t address = 0;
  size_t count = 1;
  size_t size = 2;

  static std::optional<Columns> named_by(const Fields& headings) {
    const auto address = column_named(headings, {"addr", "pc"});
    const auto count = column_named(headings, {"count", "hits", "samples"});
    if (!address || !count || std::any_of(headings.begin(), headings.end(), has_digit)) return std::nullopt;
    return Columns{*address, *count, headings.size()};
  }
};

/// The comments "# KEY: VALUE" with which `record --probe` begins its files.
class RecorderNotes {
 public:
  void take(std::string_view line, const std::string& name) {
    const size_t colon = line.find(": ");
    if (!line.starts_with("# ") || colon == std::string_view::npos) return;
    const std::string_view key = line.substr(2, colon - 2);
    const std::string_view value = trimmed(line.substr(colon + 2));
    if (key == "ptdecode-pc-samples") {
      if (number(value, 10) > 1) throw BadInput(name + " was written by a newer ptdecode");
      present_ = true;
    }
    if (!present_) return;
    if (key == "cut-short") cut_short_ = value;
    // They add up, as the rows do, when files are joined. No true count is near the limit.
    counts_[std::string(key)] += std::min(number(value, 10).value_or(0), u64{1} << 48);
  }

  bool present() const { return present_; }

  /// What the rows do not tell. `awake` is their sum.
  std::vector<std::string> warnings(u64 awake) {
    std::vector<std::string> lines;
    const double all = static_cast<double>(awake) +
                       static_cast<double>(counts_["asleep"] + counts_["halted"] + counts_["without-address"]);
    const auto left_out = [&](const char* key, const char* what) {
      if (const u64 count = counts_[key]) {
        lines.push_back(
            fmt::format("{} more samples ({:.1f}% of all) {}", count, 100 * static_cast<double>(count) / all, what));
      }
    };
    left_out("asleep", "found the core asleep");
    left_out("halted", "found the core halted");
    left_out("without-address", "have no address");
    if (const u64 count = counts_["misplaced-sleep"]) {
      lines.push_back(fmt::format("about {} of the reported samples were taken in sleep", count));
    }
    if (const u64 count = counts_["failed-reads"]) {
      lines.push_back(fmt::format("{} reads through the probe failed, and their time is missing", count));
    }
    if (!cut_short_.empty()) lines.push_back("the samples end early: " + cut_short_);
    return lines;
  }

 private:
  bool present_ = false;
  std::map<std::string, u64> counts_;
  std::string cut_short_;
};

class PcLineReader {
 public:
  explicit PcLineReader(const std::string& name) : name_(name) {}

  void take(std::string_view line, size_t line_number) {
    line_number_ = line_number;
    line_ = line;
    const Fields cells = fields_of(line);
    Fields words = cells;
    std::erase(words, "");
    if (words.empty() || words[0].starts_with("total") || words[0] == "sum") return;
    if (const auto named = Columns::named_by(words)) {
      // In a title, the same words stand among others.
      if (words.size() > 2 && line.find_first_of("\t;|,") == std::string_view::npos) return;
      word_columns_ = *named;
      cell_columns_ = Columns::named_by(cells);
      return;
    }
    // Empty cells hold their places in a line that has the shape of the headings. Elsewhere they only align.
    const bool shaped = cell_columns_ && cell_columns_->size == cells.size();
    take_fields(shaped ? cells : words, shaped ? *cell_columns_ : word_columns_);
  }

  PcSamples finish(RecorderNotes& notes) {
    samples_.warnings = notes.warnings(total_);
    if (samples_.counts.empty() && !notes.present()) {
      throw BadInput(name_ + " is no gmon.out, and has no line with a hex address and a count");
    }
    return std::move(samples_);
  }

 private:
  void take_fields(const Fields& fields, const Columns& columns) {
    const auto field = [&](size_t index) { return index < fields.size() ? fields[index] : ""; };
    const std::string_view text = field(columns.address);
    const std::optional<u64> address = parse_address(text);
    const std::optional<u64> count = parse_count(field(columns.count));

    // What comes before the rows is a title, unless it looks like a row that went wrong.
    const bool one_word = text.find(' ') == std::string_view::npos;
    const bool meant_as_row = text.starts_with("0x") || (address && (count || has_digit(text))) ||
                              (count && one_word && (has_digit(text) || cell_columns_));
    if (!meant_as_row && samples_.counts.empty()) return;

    if (!address && text.find("e+") != std::string_view::npos) {
      fail("a spreadsheet took the address for a number; save addresses with 0x");
    }
    if (!address) fail("expected an address in hex, of up to 64 bits");
    if (field(columns.count).empty()) fail("the count is missing");
    if (!count) fail("the count is not a whole decimal number; write it with digits only");
    // In "0x100,1,234", the count may be 1 or 1234.
    if (fields.size() > columns.size && number(field(columns.count + 1), 10)) {
      fail("there are more numbers than an address and a count; name the columns in a header");
    }
    if (__builtin_add_overflow(total_, *count, &total_)) fail("the counts add up to more than 64 bits hold");
    samples_.counts[*address] += *count;
  }

  [[noreturn]] void fail(std::string_view why) const {
    throw BadInput(
        fmt::format("{}, line {}: {}: '{}'", name_, line_number_, why, trimmed(line_).substr(0, kLongestQuote)));
  }

  const std::string& name_;
  PcSamples samples_;
  u64 total_ = 0;
  std::string_view line_;
  size_t line_number_ = 0;
  Columns word_columns_;
  std::optional<Columns> cell_columns_;
};

}  // namespace

PcSamples parse_pc_text(std::string_view text, const std::string& name) {
  require_text(text, name + " is no gmon.out, and");
  PcLineReader reader(name);
  RecorderNotes notes;
  for_each_line(text, [&](std::string_view line, size_t number) {
    notes.take(line, name);
    reader.take(normalised(line), number);
  });
  return reader.finish(notes);
}

}  // namespace ptdecode::report

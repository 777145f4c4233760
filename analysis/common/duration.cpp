#include <charconv>
#include <cmath>
#include <map>

#include "ptdecode/errors.h"
#include "ptdecode/filter.h"

namespace ptdecode {

std::uint64_t parse_duration(std::string_view text) {
  if (text == "0") return 0;
  const std::map<std::string_view, double> units{{"ns", 1}, {"us", 1e3}, {"ms", 1e6}, {"s", 1e9}};
  double count = 0;
  const auto [rest, error] = std::from_chars(text.begin(), text.end(), count);
  const auto unit = units.find({rest, text.end()});
  if (error != std::errc() || unit == units.end() || !(count >= 0 && count * unit->second < 1e18)) {
    throw BadOption("'" + std::string(text) + "' is no duration such as 500ns, 10us, 1.5ms or 2s");
  }
  return std::llround(count * unit->second);
}

}  // namespace ptdecode

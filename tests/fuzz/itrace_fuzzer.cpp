// Values of --itrace: parsed, then used on a recording of each format.
#include "auxtrace/itrace.h"
#include "tests/fuzz/analyses.h"
#include "tests/fuzz/fuzzer.h"
#include "tests/support/samples.h"

namespace ptdecode::fuzz {

std::vector<std::string> seeds() {
  return {"",      "be",       "cr",   "i0ns",    "i100usxwpoIe", "i1000ig32l16", "y300tA",
          "qqi1i", "e-o-ld+a", "bs99", "i1msGL8", "Zb",           "Ti5usfmtaM"};
}

void test_one(Bytes input) {
  static const Trace traces[] = {test::open_case("pt-raytrace"), test::open_case("bts-raytrace"),
                                 test::open_case("etm4-raytrace")};
  const Itrace itrace = parse_itrace(as_text(input));
  require(itrace.branches || (!itrace.calls && !itrace.returns), "calls and returns are branches");
  script(traces[input.size() % std::size(traces)], as_text(input));
}

}  // namespace ptdecode::fuzz

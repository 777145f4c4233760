// CoreSight frames, and the ETMv4 and ETE packets that the built-in walker follows.
#include "tests/fuzz/etm_input.h"

namespace ptdecode::fuzz {

std::vector<std::string> seeds() { return trace_seeds(etm_scenes(), "", 800); }

void test_one(Bytes bytes) {
  const TraceInput input(bytes, etm_scenes());
  const etm::Unit unit = unit_of(input);
  if (unit.is_plain_v4()) decode_etm(input, unit, false);
}

}  // namespace ptdecode::fuzz

// The CoreSight trace that goes through OpenCSD: ETMv3, PTM, and ETMv4 with speculation or for reference.
#include "tests/fuzz/etm_input.h"

namespace ptdecode::fuzz {

std::vector<std::string> seeds() { return trace_seeds(etm_scenes(), "", 400); }

void test_one(Bytes bytes) {
  const TraceInput input(bytes, etm_scenes());
  etm::Unit unit = unit_of(input);
  if (input.option(5)) unit.idr8 = 16;
  if (input.option(6)) {
    unit.protocol = input.option(7) ? etm::Protocol::Ptm : etm::Protocol::EtmV3;
    unit.idr0 = input.option(7) ? 0x411cf312 : 0x410cf250;
  }
  decode_etm(input, unit, true);
}

}  // namespace ptdecode::fuzz

#include "analysis/check/verify.h"

#include "analysis/check/instruction_reader.h"

namespace ptdecode {
namespace {

// CoreSight's flow tells offsets only by the chunk.
constexpr u64 kChunkBytes = 4096;

CheckResult::Verification verify_with_opencsd(Session& session, const std::vector<Queue>& queues) {
  CheckResult::Verification result{"OpenCSD"};
  const std::vector<Queue> references = session.format()->queues({.reference = true});
  for (size_t queue = 0; queue < queues.size(); ++queue) {
    InstructionReader ours(session.blocks(), *queues[queue].decoder);
    InstructionReader theirs(session.blocks(), *references[queue].decoder);
    for (;; ++result.agreed_instructions) {
      const std::optional<u64> our_address = ours.next_address();
      const std::optional<u64> their_address = theirs.next_address();
      if (our_address != their_address) {
        result.disagreement = {queue, queues[queue].cpu, ours.task().tid, ours.offset(), our_address, their_address};
        return result;
      }
      if (!our_address) break;
    }
  }
  return result;
}

}  // namespace

std::vector<Queue> queues_to_verify(const Session& session) {
  if (session.format() == nullptr) return {};
  return session.format()->queues({.chunk_bytes = session.traits({}).kind == FormatKind::CoreSight ? kChunkBytes : 0});
}

CheckResult::Verification verify(Session& session, const std::vector<Queue>& queues) {
  const TraceTraits traits = session.traits({});
  if (traits.kind == FormatKind::None) return {.unverified = {"there is no trace"}};
  if (traits.kind == FormatKind::IntelBts) return {.unverified = {"all of it: there is no reference decoder for BTS"}};
  if (traits.kind == FormatKind::CoreSight) return verify_with_opencsd(session, queues);
  if (!traits.walks_code) return {.unverified = {"all of it: the trace was recorded without branches or TNT packets"}};
  return verify_with_libipt(session, queues);
}

#ifdef PTDECODE_NO_LIBIPT
CheckResult::Verification verify_with_libipt(Session& /*session*/, const std::vector<Queue>& /*queues*/) {
  throw std::runtime_error("Intel PT cannot be verified: this ptdecode was built without libipt");
}
#endif

}  // namespace ptdecode

#include "analysis/check/verify.h"

#include <fmt/core.h>

#include "analysis/check/instruction_reader.h"

namespace ptdecode {
namespace {

// CoreSight's flow tells offsets only by the chunk.
constexpr u64 kChunkBytes = 4096;

CheckResult::Verification verify_with_opencsd(Session& session, const std::vector<Queue>& queues) {
  CheckResult::Verification result{"OpenCSD"};
  const std::vector<Queue> references = session.format()->queues({.reference = true});
  const auto unverified = static_cast<size_t>(std::ranges::count_if(queues, &Queue::by_second_decoder));
  if (unverified != 0) {
    const bool all = unverified == queues.size();
    if (all) result.decoder.clear();
    result.unverified.push_back((all ? "all of it" : fmt::format("{} of {} queues", unverified, queues.size())) +
                                ": only OpenCSD decodes this kind of trace, so there is nothing to compare it with");
  }
  for (size_t queue = 0; queue < queues.size(); ++queue) {
    if (queues[queue].by_second_decoder) continue;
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
  const bool by_flows = session.traits({}).format->second_decoder == SecondDecoder::OpenCsd;
  return session.format()->queues({.chunk_bytes = by_flows ? kChunkBytes : 0});
}

CheckResult::Verification verify(Session& session, const std::vector<Queue>& queues) {
  const TraceTraits traits = session.traits({});
  if (!traits.has_trace()) return {.unverified = {"there is no trace"}};
  if (!traits.walks_code && !traits.has_operations())
    return {.unverified = {"all of it: the trace was recorded without branches or TNT packets"}};
  switch (traits.format->second_decoder) {
    case SecondDecoder::Libipt: return verify_with_libipt(session, queues);
    case SecondDecoder::OpenCsd: return verify_with_opencsd(session, queues);
    case SecondDecoder::None: break;
  }
  return {.unverified = {fmt::format("all of it: there is no reference decoder for {}", traits.format->title)}};
}

#ifdef PTDECODE_NO_LIBIPT
CheckResult::Verification verify_with_libipt(Session& /*session*/, const std::vector<Queue>& /*queues*/) {
  throw CannotAnswer("Intel PT cannot be verified: this ptdecode was built without libipt");
}
#endif

}  // namespace ptdecode

// Comparing the decoders with libipt and OpenCSD.
#pragma once

#include "ptdecode/check.h"
#include "session/session.h"

namespace ptdecode {

std::vector<Queue> queues_to_verify(const Session& session);

/// Compares the instructions of the session's `queues` with those that the reference decoder finds.
CheckResult::Verification verify(Session& session, const std::vector<Queue>& queues);

/// The part of it for Intel PT.
CheckResult::Verification verify_with_libipt(Session& session, const std::vector<Queue>& queues);

}  // namespace ptdecode

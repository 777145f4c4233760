#pragma once

#include "session/pipeline/sample_cursor.h"

namespace ptdecode {

/// Where the trace lacks what a letter needs, takes the nearest useful thing instead, and warns of it.
Itrace fit_itrace(Session& session, Itrace itrace);

}  // namespace ptdecode

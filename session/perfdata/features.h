// The contents of feature sections.
#pragma once

#include "session/perfdata/recorded_events.h"

namespace ptdecode {

/// Takes what matters to decoding from one section. False if the section is malformed.
bool parse_feature(u32 feature, Bytes section, Features& features, RecordedEvents& events);

/// One entry of the build-id table, which in a pipe is a record of its own.
bool parse_build_id(u16 misc, Bytes body, Features& features);

}  // namespace ptdecode

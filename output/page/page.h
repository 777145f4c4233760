// The HTML page. Its data is JSON inside it, whose form script/data.d.ts declares.
#pragma once

#include "ptdecode/stacks.h"

namespace ptdecode::page {

void write(const Trace& trace, const StackOptions& options, const TextSink& sink);

}  // namespace ptdecode::page

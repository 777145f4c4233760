#pragma once

#include <string>

#include "decoder/bytes.h"

namespace ptdecode::script {

/// What a perf_mem_data_src means, in the words of perf 6.1: "|OP LOAD|LVL L1 hit|SNP None|...".
std::string describe_data_source(u64 word);

}  // namespace ptdecode::script

// The machine code of BPF programs, which perf fetches from the kernel and stores in the header's BPF_PROG_INFO.
#pragma once

#include <string>
#include <vector>

#include "decoder/bytes.h"

namespace ptdecode {

/// A program, or one of its subprograms. Each has a KSYMBOL record.
struct BpfFunction {
  u64 address = 0;
  std::string name_prefix;  ///< "bpf_prog_" and its tag, which tells apart programs that had one address in turn
  Bytes code;               ///< points into the section
};

inline constexpr std::string_view kBpfPrefix = "bpf_prog_";

/// Takes any bytes. Programs are left out if they are damaged, or if perf was not allowed to see their code.
std::vector<BpfFunction> parse_bpf_functions(Bytes section);

}  // namespace ptdecode

// What a fuzzer defines, and what all of them share.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "decoder/bytes.h"
#include "ptdecode/trace.h"

namespace ptdecode::fuzz {

/// Each fuzzer defines it. It may throw std::runtime_error, as the product does to refuse bad input. Any other
/// exception is a finding.
void test_one(Bytes /*input*/);

/// Each fuzzer defines it: the inputs to start from. `--seeds=FOLDER` writes them.
std::vector<std::string> seeds();

/// A finding unless it holds.
void require(bool holds, const char* claim);

/// A temporary folder, which is also HOME and TMPDIR.
const std::filesystem::path& scratch();

/// Finds the programs of the simulated corpus, and nothing of this machine.
OpenOptions corpus_search();

/// The bundled and the simulated recordings that are files of at most `limit` bytes, and so much of the others.
std::vector<std::string> recordings(size_t limit);

inline std::string_view as_text(Bytes bytes) { return {reinterpret_cast<const char*>(bytes.data()), bytes.size()}; }

}  // namespace ptdecode::fuzz

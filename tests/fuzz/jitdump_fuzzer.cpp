// jitdump files, and the binaries that are made of their functions.
#include <algorithm>

#include "session/binaries/jit.h"
#include "tests/fuzz/fuzzer.h"
#include "tests/support/paths.h"

namespace ptdecode::fuzz {

std::vector<std::string> seeds() {
  std::vector<std::string> all;
  for (const auto& entry : std::filesystem::directory_iterator(corpus_search().symfs + "/tmp")) {
    if (JitFile::is_named(entry.path().native())) all.push_back(test::read_file(entry.path()));
  }
  return all;
}

void test_one(Bytes input) {
  const Jitdump dump = parse_jitdump(input);
  for (const Jitdump::Placement& placement : dump.placements) {
    require(placement.body < dump.bodies.size(), "what is placed was loaded");
  }
  const auto is_inside = [&](std::string_view text) {
    return text.empty() || (text.data() >= as_text(input).data() && text.end() <= as_text(input).end());
  };
  for (const Jitdump::Body& body : dump.bodies) {
    require(is_inside(body.name) && is_inside(as_text(body.code)), "a function lies in its file");
    require(std::ranges::is_sorted(body.lines, {}, &Jitdump::Line::address), "lines are by address");
    const JitBinary binary("/jitted.so", body);
    require(binary.bytes(body.address).size() == body.code.size(), "a function has its code");
    for (const LineRow& row : binary.line_table()) require(is_inside(row.file), "a file's name lies in the dump");
    for (const Jitdump::Line& line : body.lines) binary.lines(line.address);
    binary.functions();
  }
}

}  // namespace ptdecode::fuzz

#include "ptdecode/bundle.h"

#include "output/output_file.h"
#include "ptdecode/check.h"
#include "session/bundle/bundle_writer.h"

namespace ptdecode {

std::vector<std::string> write_bundle(const std::string& recording, const OpenOptions& options,
                                      const std::string& output) {
  OutputFile file(output, {{recording}, Content::Bundle});
  const Trace trace = Trace::open(recording, options);
  const CheckResult result = check(trace);  // only decoding tells which of the missing binaries matter
  pack_bundle(session_of(trace), !options.kallsyms.empty(), [&](std::string_view bytes) { file.write(bytes); });
  file.commit();
  std::vector<std::string> lines = result.damage;
  for (const CheckResult::Binary& binary : result.binaries) {
    lines.push_back(binary.name + ": " + binary.cause + "; " + binary.remedy);
  }
  return lines;
}

}  // namespace ptdecode

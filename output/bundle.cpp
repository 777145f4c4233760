#include "ptdecode/bundle.h"

#include <filesystem>

#include "output/output_file.h"
#include "ptdecode/check.h"
#include "session/bundle/bundle_writer.h"

namespace ptdecode {

namespace fs = std::filesystem;

std::vector<std::string> write_bundle(const std::string& recording, const OpenOptions& options,
                                      const std::string& output) {
  if (std::error_code ignored; fs::equivalent(recording, output, ignored)) {
    throw std::runtime_error("the bundle would replace the recording " + recording);
  }
  const Trace trace = Trace::open(recording, options);
  const CheckResult result = check(trace);  // only decoding tells which of the missing binaries matter
  OutputFile file(output);
  pack_bundle(session_of(trace), !options.kallsyms.empty(), [&](std::string_view bytes) { file.write(bytes); });
  file.commit();
  std::vector<std::string> lines = result.damage;
  for (const CheckResult::Binary& binary : result.binaries) {
    lines.push_back(binary.name + ": " + binary.cause + "; " + binary.remedy);
  }
  return lines;
}

}  // namespace ptdecode

#include "ptdecode/bundle.h"

#include <filesystem>

#include "analysis/cut/used_binaries.h"
#include "output/output_file.h"
#include "output/piece_writer.h"
#include "ptdecode/check.h"
#include "session/bundle/bundle_writer.h"
#include "session/bundle/scratch_folder.h"
#include "session/pipeline/flow_cursor.h"

namespace ptdecode {
namespace {

/// The files that only binaries other than `used` need.
std::set<std::string> unused_files(Session& session, const std::set<const Binary*>& used) {
  std::set<std::string> unused;
  for (const Binary* binary : session.binaries().all()) {
    for (const UsedFile& file : binary->files()) unused.insert(file.symfs_path);
  }
  // The kernel's files also hold the code and the symbols of its modules.
  const bool kernel_ran = std::ranges::any_of(used, &Binary::is_kernel);
  for (const Binary* binary : session.binaries().all()) {
    if (!used.contains(binary) && !(kernel_ran && binary->is_kernel() && !binary->name().ends_with(".ko"))) continue;
    for (const UsedFile& file : binary->files()) unused.erase(file.symfs_path);
  }
  return unused;
}

/// Writes the piece to `path`, and opens it with the binaries of the whole.
std::unique_ptr<Session> open_piece(Session& whole, const CutOptions& part, const std::string& path) {
  OutputFile file(path);
  write_piece(whole.data(), choose_piece(whole, part), file);
  file.commit();
  // A bundle keeps its recording's date. A recording from a pipe has none.
  std::error_code error;
  const auto recorded = std::filesystem::last_write_time(whole.path(), error);
  if (!error) std::filesystem::last_write_time(path, recorded);
  return std::make_unique<Session>(PerfData::open(path), whole.search_paths());
}

}  // namespace

std::vector<std::string> write_bundle(const Trace& trace, const BundleOptions& options, const std::string& output) {
  Session& whole = session_of(trace);
  OutputFile file(output, {{whole.path()}, Content::Bundle});
  BundleChoice choice;
  std::optional<ScratchFolder> folder;
  std::unique_ptr<Session> piece;
  if (options.part) {
    choice.piece = folder.emplace().path() + "/perf.data";
    piece = open_piece(whole, *options.part, choice.piece);
  }
  Session& session = piece ? *piece : whole;
  const DecodeOptions decode = options.part ? options.part->decode : DecodeOptions{};
  const std::set<const Binary*> used = used_binaries(session, decode);  // this also tells which missing ones matter
  if (is_cancelled(decode)) return {};
  if (options.only_used) choice.left_out = unused_files(session, used);
  const auto write = [&](std::string_view bytes) { file.write(bytes); };
  pack_bundle(session, !whole.search_paths().kallsyms.empty(), write, choice);
  file.commit();
  return session.warnings();
}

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

#include "ptdecode/cut.h"

#include <filesystem>

#include "output/output_file.h"
#include "output/piece_writer.h"
#include "session/pipeline/flow_cursor.h"

namespace ptdecode {

void cut(const Trace& trace, const CutOptions& options, const std::string& path) {
  Session& session = session_of(trace);
  OutputFile file(path, {{session.path()}, Content::Trace});
  const Piece piece = choose_piece(session, options);
  if (is_cancelled(options.decode)) return;
  write_piece(session.data(), piece, file);
  file.commit();
  if (std::error_code error; std::filesystem::is_directory(session.path() + "/kcore_dir", error)) {
    session.warn("the piece lacks the kernel's code, which is in kcore_dir; a bundle of the same part has it");
  }
}

}  // namespace ptdecode

#include "tools/record_destination.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>
#include <system_error>

#include "output/file_content.h"
#include "ptdecode/errors.h"

namespace ptdecode::tools {
namespace {

bool is_recording_file(const std::string& path) {
  const Content content = content_of(path);
  return content == Content::Samples || content == Content::Trace;
}

/// Whether the folder holds a recording and the kernel's code, and nothing that a user has added.
bool is_recording_folder(const std::filesystem::path& path) {
  if (!std::filesystem::is_directory(std::filesystem::symlink_status(path))) return false;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(path)) {
    const std::string name = entry.path().lexically_relative(path);
    if (name != "data" && name != "kcore_dir" && name != "kcore_dir/kcore" && name != "kcore_dir/kallsyms" &&
        name != "kcore_dir/modules") {
      return false;
    }
  }
  return is_recording_file(path / "data");
}

/// OutputFile's rule for recordings, where the new one, the old one or the one before that is a folder.
void keep_as_old(const std::string& path) {
  if (!std::filesystem::exists(std::filesystem::symlink_status(path))) return;
  const std::string old = path + ".old";
  for (const std::string& name : {path, old}) {
    if (!std::filesystem::exists(name) || is_recording_folder(name) || is_recording_file(name)) continue;
    throw BadOption(fmt::format(
        "the output would replace {}, which is not just a recording; choose another name, or remove it", name));
  }
  std::filesystem::remove_all(old);
  std::filesystem::rename(path, old);
}

}  // namespace

RecordingDestination::RecordingDestination(const std::string& path, bool with_kcore) {
  std::error_code unknown;
  const bool is_stream = path == "-" || std::filesystem::is_other(path, unknown);
  const bool makes_folder = with_kcore && !is_stream;
  const bool meets_folder = std::filesystem::is_directory(path, unknown) ||
                            (is_recording_file(path) && std::filesystem::is_directory(path + ".old", unknown));
  if (!is_stream && (makes_folder || meets_folder)) keep_as_old(path);
  if (makes_folder) {
    if (mkdir(path.c_str(), S_IRWXU) != 0)
      throw std::system_error(errno, std::generic_category(), "cannot write " + path);
    output_.kcore_folder = path + "/kcore_dir";
  }
  OutputFile file(makes_folder ? path + "/data" : path, {.is_new_recording = true});
  output_.seekable = file.is_seekable();
  output_.descriptor = fcntl(file.descriptor(), F_DUPFD_CLOEXEC, 0);
  file.commit();
}

RecordingDestination::~RecordingDestination() { close(output_.descriptor); }

}  // namespace ptdecode::tools

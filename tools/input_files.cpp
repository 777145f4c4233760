#include "tools/input_files.h"

#include "ptdecode/errors.h"
#include "session/text_file.h"
#include "tools/shared_options.h"

namespace ptdecode::tools {
namespace {

std::vector<std::string> lists_read;

}  // namespace

std::vector<std::string> read_list(const std::string& path) {
  lists_read.push_back(path);
  const std::string text = read_to_end(path);
  require_text(text, "the list " + path);
  std::vector<std::string> names;
  for_each_line(text, [&](std::string_view line, size_t /*number*/) { names.emplace_back(trimmed(line)); });
  if (names.empty()) throw BadInput("the list " + path + " is empty, so nothing would be selected");
  return names;
}

std::vector<std::string> files_named_by(const InputOptions& input) {
  std::vector<std::string> files = input.paths();
  files.insert(files.end(), {input.open_options().vmlinux, input.open_options().kallsyms});
  files.insert(files.end(), {input.open_options().guests.vmlinux, input.open_options().guests.kallsyms});
  files.insert(files.end(), lists_read.begin(), lists_read.end());
  return files;
}

}  // namespace ptdecode::tools

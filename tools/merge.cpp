#include <algorithm>

#include "output/output_file.h"
#include "ptdecode/counts.h"
#include "ptdecode/stack_profile.h"
#include "tools/command.h"
#include "tools/terminal.h"

namespace ptdecode::tools {
namespace {

class Merge final : public Command {
  void declare(Options& options) override {
    const auto add = [this](const std::string& path) { inputs_.push_back(path); };
    options.positional("FILE", add, "What export --format counts or stacks, or merge, wrote; - for standard input");
    options.value("-o,--output", "FILE", output_, "Where to write; - for standard output");
    options.example("1.counts 2.counts -o all.counts", "Add up the counts of two hosts");
  }

  int run() override {
    if (inputs_.empty()) throw std::runtime_error("merge needs the files to merge");
    if (output_.empty()) throw std::runtime_error("merge needs -o FILE, or -o - for standard output");
    std::ranges::any_of(inputs_, StackProfile::is_saved) ? merge<StackProfile>() : merge<Counts>();
    return 0;
  }

  template <class Sum>
  void merge() const {
    OutputFile file(output_);
    bool skipped = false;
    const Sum all = Sum::load(inputs_, [&skipped](const std::string& cause) {
      complain("skipped: " + cause);
      skipped = true;
    });
    if (all.recordings().empty()) throw std::runtime_error("none of the files could be used");
    // `merge total new -o total` loses nothing, as long as the sum has all of its inputs.
    if (skipped) refuse_to_replace(inputs_, output_);
    all.save([&file](std::string_view bytes) { file.write(bytes); });
    file.commit();
  }

  std::vector<std::string> inputs_;
  std::string output_;
};

const Registration kMerge("merge", "Add up saved counts or stacks, each recording once", make_command<Merge>);

}  // namespace
}  // namespace ptdecode::tools

// What the printers of runs have in common: the start of a line, which is the same for all branches of a run.
#pragma once

#include "output/script/code_text.h"
#include "output/script/head_printer.h"

namespace ptdecode::script {

/// The most edges that such a printer takes in one call.
inline constexpr size_t kMostEdgesAtOnce = 512;

inline constexpr size_t kAddressWidth = 16;

/// Doubles a table that is indexed by block, modulo its size. Repeating it keeps each entry where its block's index now
/// leads; the other copy matches no block there.
template <class Entry>
void double_table(std::vector<Entry>& table) {
  table.resize(2 * table.size());
  std::copy_n(table.begin(), table.size() / 2, table.begin() + table.size() / 2);
}

/// Not thread-safe.
class RunPrefix {
 public:
  /// Whether lines of branches are printed, and start alike within a run.
  static bool serves(const Plan& plan);

  RunPrefix(const Plan& plan, HeadPrinter& head);

  /// With CYC packets a run is a few nanoseconds long, so most have the text of the one before.
  void prepare(const BranchRun& run) {
    const bool same =
        run.time - time_ < time_span_ && run.cpu == cpu_ && run.ambient == ambient_ && run.layout->task() == task_;
    if (!same) rebuild(run);
  }

  /// Whether a run follows the one that was prepared, `before` or one like it, with the same text and nothing between.
  bool continues(const BranchRun& before, const BranchRun& run) const {
    return run.begin == before.end && run.time - time_ < time_span_ && run.layout == before.layout &&
           run.ambient == before.ambient && run.samples_before == before.samples_before;
  }

  /// Up to the flags or, without them, the address.
  PaddedText text() const { return text_.padded(); }

  /// The flags field and a space.
  const char* flags(BranchKind kind) const { return flags_.data() + static_cast<u8>(kind) * (kFlagsWidth + 1); }

 private:
  [[gnu::noinline]] void rebuild(const BranchRun& run);

  const Style& style_;
  HeadPrinter& head_;
  u64 time_step_;  ///< the nanoseconds of the last digit shown, if times are absolute; otherwise 1
  TextBuffer text_;
  TextBuffer flags_;
  u64 time_ = 0;
  u64 time_span_ = 0;  ///< for which the text holds
  i32 cpu_ = -1;
  u16 ambient_ = 0;
  Task task_;
};

}  // namespace ptdecode::script

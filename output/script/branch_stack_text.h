// The fields brstack, brstacksym, brstackoff and brstackinsn.
#pragma once

#include "output/script/code_text.h"
#include "output/script/source_code.h"

namespace ptdecode::script {

/// The bits of BranchEntry::flags.
struct BranchFlags {
  explicit BranchFlags(u64 bits) : bits(bits) {}

  bool mispredicted() const { return (bits & 1) != 0; }
  bool predicted() const { return (bits & 2) != 0; }
  bool in_transaction() const { return (bits & 4) != 0; }
  bool aborted() const { return (bits & 8) != 0; }
  bool not_taken() const { return (bits & BranchEntry::kNotTaken) != 0; }
  unsigned cycles() const { return bits >> 4 & 0xffff; }

  u64 bits;
};

/// One end of an entry, as the style's field has it.
void put_branch_end(TextBuffer& out, CodeText& code, const Style& style, const Task& task, u64 address);

/// What follows the two ends.
void put_branch_flags(TextBuffer& out, BranchFlags flags);

/// The instructions that ran from the oldest branch of the stack up to the sample.
void put_block_list(TextBuffer& out, const Plan& plan, CodeText& code, SourceCode& source, const RawSample& sample,
                    std::span<const BranchEntry> stack);

}  // namespace ptdecode::script

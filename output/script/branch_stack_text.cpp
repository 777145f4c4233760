#include "output/script/branch_stack_text.h"

#include "analysis/common/split.h"
#include "output/script/disassembler.h"

namespace ptdecode::script {
namespace {

constexpr u64 kLongestBlock = 16384 - 15;
constexpr u64 kSearchAfterLostBranch = 128;

std::string_view type_name(u64 flags) {
  static const std::vector<std::string_view> kTypes =
      split("COND UNCOND IND CALL IND_CALL RET SYSCALL SYSRET COND_CALL COND_RET ERET IRQ SERROR NO_TX", ' ');
  static const std::vector<std::string_view> kNewTypes =
      split("FAULT_ALGN FAULT_DATA FAULT_INST ARCH_1 ARCH_2 ARCH_3 ARCH_4 ARCH_5", ' ');
  const u64 type = flags >> 20 & 15;
  const u64 new_type = flags >> 26 & 15;
  if (type == 15) return new_type < kNewTypes.size() ? kNewTypes[new_type] : "";
  return type != 0 ? kTypes[type - 1] : "";
}

class BlockList {
 public:
  BlockList(TextBuffer& out, const Plan& plan, CodeText& code, SourceCode& source, const RawSample& sample)
      : out_(out), plan_(plan), style_(*plan.style_of(sample)), code_(code), source_(source), sample_(sample) {}

  /// From `start` through the branch.
  void put_block(u64 start, const BranchEntry& branch, bool whole) {
    if (!readable(start, branch.from)) return;
    unsigned count = whole ? 1 : 0;
    for (u64 address = start; address <= branch.from; ++count) {
      put_label(address);
      const InstructionAt instruction = fetch(address);
      if (address == branch.from) return put_branch(instruction, BranchFlags(branch.flags), count);
      put_plain(instruction);
      if (instruction.bytes.empty()) break;
      address += instruction.bytes.size();
    }
    out_.put("\tmismatch of LBR data and executable\n");
  }

  /// From the newest branch's target to the sample. Hardware can have missed a branch between them.
  void put_rest(u64 start) {
    const u64 last = sample_.ip >= start ? sample_.ip : start + kSearchAfterLostBranch;
    put_label(start);
    if (!readable(start, last)) {
      if (readable(sample_.ip, sample_.ip)) put_plain(fetch(sample_.ip));
      return;
    }
    for (u64 address = start; address <= last;) {
      const InstructionAt instruction = fetch(address);
      const bool lost = flags_of(instruction.kind) != 0 && address != sample_.ip;
      put_plain(instruction, !lost);
      if (lost) out_.put("\t... not reaching sample ...\n");
      if (lost || instruction.bytes.empty()) return;
      address += instruction.bytes.size();
    }
  }

  bool crosses_privilege(u64 start, u64 end) const {
    const u64 kernel = plan_.session.timeline().kernel_start();
    return start != 0 && end != 0 && (start >= kernel) != (end >= kernel);
  }

 private:
  bool readable(u64 start, u64 end) {
    return start != 0 && end != 0 && end - start <= kLongestBlock && !crosses_privilege(start, end) &&
           !code_.symbolizer().locate(sample_.task, start).code().empty();
  }

  InstructionAt fetch(u64 address) {
    // Arm code can change its instruction set at any branch, so the sample's holds only in the sample's own function.
    Symbolizer& symbolizer = code_.symbolizer();
    const char* function = symbolizer.resolve(sample_.task, address).symbol.name.data();
    const bool near =
        function != nullptr && function == symbolizer.resolve(sample_.task, sample_.ip).symbol.name.data();
    return code_.instruction(sample_.task, address, near ? isa_of(sample_) : std::nullopt);
  }

  std::string text_of(const InstructionAt& instruction) const {
    if (instruction.bytes.empty()) return "<bad>";
    if (plan_.options.disassemble || style_.has(Field::Brstackdisasm)) {
      return disassemble(instruction.bytes, instruction.isa, instruction.address);
    }
    return "insn:" + hex_bytes(instruction.bytes, " ") + " ";
  }

  void put_label(u64 address) {
    const Location location = code_.symbolizer().resolve(sample_.task, address);
    if (!location.symbol || location.symbol.name.data() == labelled_) return;
    labelled_ = location.symbol.name.data();
    out_.put('\t');
    out_.name(location.symbol.name);
    if (location.symbol_offset() != 0) out_.format("+{}", location.symbol_offset());
    out_.put(':');
    code_.put_source_line(out_, style_, location, "\t");
    out_.put('\n');
  }

  void put_source(u64 address) {
    if (style_.has(Field::Srccode)) source_.put(out_, sample_.task, code_.symbolizer().locate(sample_.task, address));
  }

  void put_plain(const InstructionAt& instruction, bool with_source = true) {
    out_.format("\t{:016x}\t{}", instruction.address, text_of(instruction));
    if (style_.has(Field::Brstackinsnlen)) out_.format("\tilen: {}", instruction.bytes.size());
    out_.put('\n');
    if (with_source && !instruction.bytes.empty()) put_source(instruction.address);
  }

  void put_branch(const InstructionAt& instruction, BranchFlags flags, unsigned count) {
    out_.format("\t{:016x}\t{:30}\t", instruction.address, text_of(instruction));
    if (style_.has(Field::Brstackinsnlen)) out_.format("ilen: {}\t", instruction.bytes.size());
    out_.format("#{}{}{}{}", flags.predicted() ? " PRED" : "", flags.mispredicted() ? " MISPRED" : "",
                flags.in_transaction() ? " INTX" : "", flags.aborted() ? " ABORT" : "");
    if (flags.cycles() != 0) {
      cycles_ += flags.cycles();
      out_.format(" {} cycles [{}]", flags.cycles(), cycles_);
      if (count != 0) out_.format(" {:.2f} IPC", static_cast<float>(count) / static_cast<float>(flags.cycles()));
    }
    out_.put('\n');
    put_source(instruction.address);
  }

  TextBuffer& out_;
  const Plan& plan_;
  const Style& style_;
  CodeText& code_;
  SourceCode& source_;
  const RawSample& sample_;
  const char* labelled_ = nullptr;
  unsigned cycles_ = 0;
};

}  // namespace

void put_branch_end(TextBuffer& out, CodeText& code, const Style& style, const Task& task, u64 address) {
  const Location location = code.symbolizer().locate(task, address);
  if (style.has(Field::Brstack)) {
    out.hex(address);
  } else if (style.has(Field::Brstacksym)) {
    CodeText::put_symbol(out, code.symbolizer().resolve(task, address), true);
  } else {
    // Despite the field's name, perf keeps the address wherever it could read the binary.
    out.hex(location.code().empty() ? location.offset : address);
  }
  if (style.has(Field::Dso)) code.put_dso(out, style, location);
}

void put_branch_flags(TextBuffer& out, BranchFlags flags) {
  if (flags.bits == 0) return out.put("/-/-/-/0/ ");
  out.put(flags.predicted() ? "/P" : flags.mispredicted() ? "/M" : "/-");
  if (flags.not_taken()) out.put('N');
  out.put(flags.in_transaction() ? "/X" : "/-");
  out.put(flags.aborted() ? "/A/" : "/-/");
  out.decimal(flags.cycles());
  out.put('/');
  out.put(type_name(flags.bits));
  out.put(' ');
}

void put_block_list(TextBuffer& out, const Plan& plan, CodeText& code, SourceCode& source, const RawSample& sample,
                    std::span<const BranchEntry> stack) {
  if (stack.empty()) return;
  const size_t most = plan.options.max_blocks;
  if (most != 0 && stack.size() > most + 1) stack = stack.first(most + 1);
  out.put('\n');
  BlockList list(out, plan, code, source, sample);
  list.put_block(stack.back().from, stack.back(), false);
  for (size_t older = stack.size() - 1; older > 0; --older) {
    const u64 start = stack[older].to;
    // With only user branches recorded, the return from the kernel is there but the entry is not.
    if (older > 1 && list.crosses_privilege(start, stack[older - 1].from)) --older;
    list.put_block(start, stack[older - 1], true);
  }
  if (stack[0].from != sample.ip && !BranchFlags(stack[0].flags).aborted()) list.put_rest(stack[0].to);
}

}  // namespace ptdecode::script

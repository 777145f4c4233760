#include "decoder/pt/code_ahead.h"

namespace ptdecode::pt {
namespace {

constexpr unsigned kMaxInstructionsAhead = 4096;  // ends a loop of direct jumps

bool writes_cr3(Bytes instruction) {
  // A REX prefix may select another source, but with REX.R the target is not CR3.
  if ((instruction[0] & 0xf4) == 0x40) instruction = instruction.subspan(1);
  return instruction.size() == 3 && instruction[0] == 0x0f && instruction[1] == 0x22 && (instruction[2] >> 3 & 7) == 3;
}

}  // namespace

template <class Visit>
void CodeAhead::for_each(Visit&& visit) const {
  u64 address = start_;
  for (unsigned count = 0; count < kMaxInstructionsAhead; ++count) {
    const Mapping* mapping = context_.find(space_, address);
    if (mapping == nullptr) return;
    const Bytes code = mapping->code->bytes(mapping->offset_of(address));
    const Instruction instruction = decode_x86(code, isa_);
    if (instruction.length == 0) return;
    visit(address, instruction, code.first(instruction.length));
    if (needs_packet(instruction.kind)) return;
    address += instruction.length + static_cast<i64>(instruction.displacement);
  }
}

bool CodeAhead::reaches(u64 address) const {
  bool reached = address == start_;
  for_each([&](u64 at, const Instruction& instruction, Bytes) {
    const u64 next = at + instruction.length + static_cast<i64>(instruction.displacement);
    reached |= !needs_packet(instruction.kind) && next == address;
  });
  return reached;
}

u64 CodeAhead::after_cr3_write() const {
  u64 after = 0;
  for_each([&](u64 at, const Instruction& instruction, Bytes bytes) {
    if (after == 0 && writes_cr3(bytes)) after = at + instruction.length;
    if (changes_privilege(instruction.kind)) after = 0;
  });
  return after;
}

}  // namespace ptdecode::pt

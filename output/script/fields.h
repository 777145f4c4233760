// The value of -F, and which fields each event's samples get.
#pragma once

#include <string>
#include <vector>

#include "analysis/common/event_list.h"

namespace ptdecode::script {

enum class Field : u8 {
  Comm,
  Pid,
  Tid,
  Cpu,
  Misc,
  Tod,
  Time,
  Period,
  Event,
  Flags,
  Trace,
  Synth,
  Callindent,
  Ip,
  Addr,
  Sym,
  Symoff,
  Dso,
  Dsoff,
  Srcline,
  Srccode,
  Insn,
  Insnlen,
  Disasm,
  Ipc,
  Brstack,
  Brstacksym,
  Brstackoff,
  Brstackinsn,
  Brstackinsnlen,
  Brstackdisasm,
  Iregs,
  Uregs,
  Weight,
  InsLat,
  DataSrc,
  PhysAddr,
  DataPageSize,
  CodePageSize,
  BpfOutput,
  Metric,
  MachinePid,
  Vcpu,
};

class Fields {
 public:
  constexpr Fields() = default;
  constexpr Fields(Field field) : bits_(u64{1} << static_cast<u8>(field)) {}
  constexpr Fields(std::initializer_list<Field> fields) {
    for (const Field field : fields) add(field);
  }

  /// Whether it has any of them.
  constexpr bool has(Fields other) const { return (bits_ & other.bits_) != 0; }
  constexpr bool empty() const { return bits_ == 0; }
  constexpr void add(Fields other) { bits_ |= other.bits_; }
  constexpr void remove(Fields other) { bits_ &= ~other.bits_; }

 private:
  u64 bits_ = 0;
};

inline constexpr Fields kInstructionFields = {Field::Insn, Field::Insnlen, Field::Disasm};
inline constexpr Fields kBlockListFields = {Field::Brstackinsn, Field::Brstackinsnlen, Field::Brstackdisasm};

struct FieldChoice {
  Fields fields;
  bool by_user = false;  ///< -F touched this event's type
};

/// The fields of each of the table's events, given the values of -F. Throws std::runtime_error if a list is malformed
/// or asks for what an event does not hold.
std::vector<FieldChoice> choose_fields(const std::vector<std::string>& lists, const EventList& table, bool has_trace,
                                       bool call_chains);

/// The fields that the lists add. Throws std::runtime_error if they do anything else, or add one not in `allowed`.
Fields added_fields(const std::vector<std::string>& lists, Fields allowed, const char* complaint);

}  // namespace ptdecode::script

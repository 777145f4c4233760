#include "decoder/flow/flow_text.h"

#include <fmt/core.h>

namespace ptdecode {
namespace {

std::string flag_names(u16 flags) {
  static constexpr const char* kNames[] = {"",      "call",      "return", "conditional", "system",
                                           "async", "interrupt", "abort",  "begin",       "end",
                                           "in-tx", "vmentry",   "vmexit", "masked",      "toggle"};
  std::string text;
  for (size_t bit = 1; bit < std::size(kNames); ++bit) {
    if ((flags >> bit & 1) != 0) text += fmt::format(" {}", kNames[bit]);
  }
  return text;
}

std::string words_from(const Flow& flow, u64 index, u64 header) {
  std::string text;
  const u64 count = header + 2 * flow.words[index + header - 1];
  for (u64 i = 0; i < count; ++i) text += fmt::format(" {:x}", flow.words[index + i]);
  return text;
}

}  // namespace

std::string describe(Edge edge, Blocks blocks, const Layout& layout) {
  static constexpr const char* kKinds[] = {"",         " jcc",    " jmp", " call", " ret",     " jmp*", " call*",
                                           " syscall", " sysret", " int", " iret", " vmentry", " isb"};
  const Block& block = blocks[edge];
  return fmt::format("{:x}..{:x}{}{}", layout.address(block), layout.branch_address(block),
                     kKinds[static_cast<size_t>(block.kind)], edge.taken() ? " taken" : "");
}

std::string describe(const Mark& mark, const Flow& flow) {
  const auto event = [&](const char* name) { return fmt::format("{} {:#x} at {:x}", name, mark.payload, mark.ip); };
  switch (mark.kind) {
    case MarkKind::Context: {
      const Task& task = flow.layouts[mark.payload].task();
      return fmt::format("task {}/{}", task.pid, task.tid);
    }
    case MarkKind::End: return "end of chunk";
    case MarkKind::Gap: return "gap";
    case MarkKind::Branch: return fmt::format("{:x} => {:x}{}", mark.ip, mark.addr, flag_names(mark.flags));
    case MarkKind::Arrival: return fmt::format("arrival at {:x}", mark.ip);
    case MarkKind::Visit: return fmt::format("visit {:x}", mark.ip);
    case MarkKind::Error:
      return fmt::format("error at {:x}: {}", mark.ip, describe(static_cast<ErrorCode>(mark.payload)));
    case MarkKind::Transaction: return fmt::format("transaction at {:x}{}", mark.ip, flag_names(mark.flags));
    case MarkKind::Psb: return event("psb");
    case MarkKind::Cbr: return event("cbr");
    case MarkKind::Ptwrite: return event("ptwrite");
    case MarkKind::Mwait: return event("mwait");
    case MarkKind::Pwre: return event("pwre");
    case MarkKind::Exstop: return event("exstop");
    case MarkKind::Pwrx: return event("pwrx");
    case MarkKind::InterruptFlag: return event("iflag");
    case MarkKind::Event: return fmt::format("event at {:x}:{}", mark.ip, words_from(flow, mark.payload, 3));
    case MarkKind::Operations: return fmt::format("operation at {:x}", mark.ip);
    case MarkKind::Pebs: return fmt::format("pebs at {:x}:{}", mark.ip, words_from(flow, mark.payload, 1));
  }
  return {};
}

}  // namespace ptdecode

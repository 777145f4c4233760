#include <fmt/core.h>

#include "analysis/common/split.h"
#include "output/script/header.h"

namespace ptdecode::script {
namespace {

// The names of bits, from the lowest.
constexpr std::string_view kSampleBits =
    "IP TID TIME ADDR READ CALLCHAIN ID CPU PERIOD STREAM_ID RAW BRANCH_STACK REGS_USER STACK_USER WEIGHT DATA_SRC "
    "IDENTIFIER TRANSACTION REGS_INTR PHYS_ADDR AUX CGROUP DATA_PAGE_SIZE CODE_PAGE_SIZE WEIGHT_STRUCT";
constexpr std::string_view kReadBits = "TOTAL_TIME_ENABLED TOTAL_TIME_RUNNING ID GROUP LOST";
constexpr std::string_view kBranchBits =
    "USER KERNEL HV ANY ANY_CALL ANY_RETURN IND_CALL ABORT_TX IN_TX NO_TX COND CALL_STACK IND_JUMP CALL NO_FLAGS "
    "NO_CYCLES TYPE_SAVE HW_INDEX PRIV_SAVE";
constexpr std::string_view kSwitches =
    "disabled inherit pinned exclusive exclude_user exclude_kernel exclude_hv exclude_idle mmap comm freq "
    "inherit_stat enable_on_exec task watermark precise_ip mmap_data sample_id_all exclude_host exclude_guest "
    "exclude_callchain_kernel exclude_callchain_user mmap2 comm_exec use_clockid context_switch write_backward "
    "namespaces ksymbol bpf_event aux_output cgroup text_poke build_id inherit_thread remove_on_exec sigtrap";

/// perf lists the later sample bits in this order.
constexpr unsigned kSampleBitOrder[] = {0,  1,  2,  3,  4,  5,  6,  7,  8,  9,  10, 11,
                                        12, 13, 16, 18, 15, 14, 19, 20, 21, 22, 23, 24};

class AttrText {
 public:
  void number(std::string_view name, u64 value) {
    if (value != 0) text += fmt::format(", {} = {}", name, value);
  }

  void hex(std::string_view name, u64 value) {
    if (value != 0) text += fmt::format(", {} = {:#x}", name, value);
  }

  void bits(std::string_view name, u64 value, std::string_view bit_names, std::span<const unsigned> order = {}) {
    if (value == 0) return;
    const std::vector<std::string_view> names = split(bit_names, ' ');
    std::string list;
    for (size_t at = 0; at < (order.empty() ? names.size() : order.size()); ++at) {
      const size_t bit = order.empty() ? at : order[at];
      if (value >> bit & 1) list.append(list.empty() ? "" : "|").append(names[bit]);
    }
    text += fmt::format(", {} = {}", name, list);
  }

  std::string text;
};

}  // namespace

std::string describe_attr(const perf_event_attr& attr) {
  AttrText out;
  out.number("type", attr.type);
  out.number("size", attr.size);
  out.hex("config", attr.config);
  out.number("{ sample_period, sample_freq }", attr.sample_period);
  out.bits("sample_type", attr.sample_type, kSampleBits, kSampleBitOrder);
  out.bits("read_format", attr.read_format, kReadBits);
  auto switches = load<u64>(reinterpret_cast<const u8*>(&attr) + offsetof(perf_event_attr, read_format) + sizeof(u64));
  for (const std::string_view name : split(kSwitches, ' ')) {
    const unsigned width = name == "precise_ip" ? 2 : 1;
    out.number(name, switches & ((1U << width) - 1));
    switches >>= width;
  }
  out.number("{ wakeup_events, wakeup_watermark }", attr.wakeup_events);
  out.number("bp_type", attr.bp_type);
  out.hex("{ bp_addr, config1 }", attr.config1);
  out.hex("{ bp_len, config2 }", attr.config2);
  out.bits("branch_sample_type", attr.branch_sample_type, kBranchBits);
  out.hex("sample_regs_user", attr.sample_regs_user);
  out.number("sample_stack_user", attr.sample_stack_user);
  out.number("clockid", attr.clockid);
  out.hex("sample_regs_intr", attr.sample_regs_intr);
  out.number("aux_watermark", attr.aux_watermark);
  out.number("sample_max_stack", attr.sample_max_stack);
  out.number("aux_sample_size", attr.aux_sample_size);
  return out.text;
}

}  // namespace ptdecode::script

#include "decoder/etm/opencsd.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <mutex>
#include <utility>

#include "decoder/etm/opencsd_library.h"
#include "decoder/etm/packets.h"

namespace ptdecode::etm {
namespace {

constexpr u32 kTraceId = 0x10;  // any valid one will do for unformatted trace

/// OpenCSD keeps its trees and the sources of errors in global tables.
std::mutex& tables() {
  static std::mutex mutex;
  return mutex;
}

ocsd_trace_protocol_t protocol_of(const Unit& unit) {
  constexpr ocsd_trace_protocol_t kProtocols[] = {OCSD_PROTOCOL_ETMV3, OCSD_PROTOCOL_PTM, OCSD_PROTOCOL_ETMV4I,
                                                  OCSD_PROTOCOL_ETMV4I};  // ETE shares its packet type
  return kProtocols[static_cast<size_t>(unit.protocol)];
}

/// To OpenCSD, ETE is version 5 of ETMv4. It is asked for by that name, because version 1.3 attaches no packet
/// callback under the other. ETE has its version in TRCDEVARCH instead of TRCIDR1.
u32 versioned_idr1(const Unit& unit) {
  if (unit.protocol != Protocol::Ete) return unit.idr1;
  const u32 major = std::max<u32>(unit.devarch >> 12 & 15, 5);
  return (unit.idr1 & ~0xff0U) | major << 8 | (unit.devarch >> 16 & 15) << 4;
}

/// OpenCSD 1.3 takes the newest A64 branches for plain instructions, so it is shown older ones that trace alike.
u32 as_older_a64(u32 word) {
  constexpr u32 kRet = 0xd65f03c0;
  constexpr u32 kEret = 0xd69f03e0;
  constexpr u32 kBranchIfEqual = 0x54000000;
  if ((word & 0xffc0001f) == 0x5500001f || (word & 0xfffffbe0) == 0xd65f0be0) return kRet;  // RETAASPPC and its kin
  if ((word & ~0x400U) == 0xd6ff03e0) return kEret;                                         // TEXIT
  if ((word & 0x7e000000) != 0x74000000) return word;
  return kBranchIfEqual | (static_cast<u32>(static_cast<i32>(word << 18) >> 23) & 0x7ffff) << 5;  // CB<cc>
}

}  // namespace

struct OpenCsd::Callbacks {
  static OpenCsd& owner(const void* context) { return *static_cast<OpenCsd*>(const_cast<void*>(context)); }

  /// OpenCSD keeps the high bits of a 64-bit address when AArch32 code follows.
  static u64 trimmed(const OpenCsd& self, u64 address) { return self.aarch64_ ? address : address & 0xffffffff; }

  static u32 read(const void* context, ocsd_vaddr_t address, ocsd_mem_space_acc_t /*space*/, u32 size, u8* into) {
    OpenCsd& self = owner(context);
    const Bytes code = self.memory_ != nullptr ? self.memory_->code_at(trimmed(self, address)) : Bytes{};
    const size_t copied = std::min<size_t>(size, code.size());
    std::copy_n(code.begin(), copied, into);
    for (size_t at = 0; self.aarch64_ && at + sizeof(u32) <= copied; at += sizeof(u32)) {
      const u32 word = as_older_a64(load<u32>(into + at));
      std::memcpy(into + at, &word, sizeof word);
    }
    // It asks for four bytes even where the code ends in a 16-bit instruction.
    if (copied != 2 || size < 4 || self.aarch64_) return copied;
    into[2] = into[3] = 0;
    return 4;
  }

  static void take_range(OpenCsd& self, u32 index, const ocsd_generic_trace_elem& range) {
    // Damaged ETMv3 can leave the field unset, and so outside its enum.
    const auto set = load<u32>(reinterpret_cast<const u8*>(&range.isa));
    if (set > ocsd_isa_tee) {
      self.add(Element::Kind::BadPacket, index);
      return;
    }
    const Isa isa = set == ocsd_isa_aarch64 ? Isa::A64 : set == ocsd_isa_arm ? Isa::A32 : Isa::T32;
    const u64 begin = trimmed(self, range.st_addr);
    // ETMv3 has an atom, and so a range, for each instruction.
    if (!self.range_is_open_ || self.elements_.back().value != begin || self.elements_.back().isa != isa) {
      self.add(Element::Kind::Range, index).address = begin;
    }
    Element& element = self.elements_.back();
    element.isa = isa;
    element.value = begin + (range.en_addr - range.st_addr);
    element.taken = range.last_instr_exec != 0 &&
                    (range.last_i_type == OCSD_INSTR_BR || range.last_i_type == OCSD_INSTR_BR_INDIRECT);
    self.range_is_open_ = range.last_i_type == OCSD_INSTR_OTHER;
  }

  static void take_exception(OpenCsd& self, u32 index, const ocsd_generic_trace_elem& exception) {
    const u64 resume = exception.excep_ret_addr != 0 ? trimmed(self, exception.en_addr) : 0;
    // OpenCSD walks to the return address blindly, and if it never meets it, to the end of the code. So leave that
    // last stretch to the follower.
    std::vector<Element>& elements = self.elements_;
    if (self.unit_.is_v4() && !elements.empty() && elements.back().index == index) {
      if (elements.size() > 1 && elements.back().kind == Element::Kind::Unmapped && elements.end()[-2].index == index) {
        elements.pop_back();
      }
      if (elements.back().kind == Element::Kind::Range) {
        elements.back().value = elements.back().address;
        elements.back().taken = false;
      }
    }
    Element& element = self.add(Element::Kind::Exception, index);
    element.address = resume;
    element.call = self.unit_.is_call(exception.exception_number);
    element.taken = exception.excep_ret_addr_br_tgt != 0;
  }

  static void take_context(OpenCsd& self, u32 index, const ocsd_pe_context& context) {
    self.aarch64_ = context.bits64 != 0;
    if (self.unit_.thread_in_vmid() && context.vmid_valid != 0) {
      self.add(Element::Kind::Thread, index, context.vmid);
    } else if (self.unit_.thread_in_context_id() && context.ctxt_id_valid != 0) {
      self.add(Element::Kind::Thread, index, context.context_id);
    }
  }

  static ocsd_datapath_resp_t element(const void* context, ocsd_trc_index_t index, u8 /*id*/,
                                      const ocsd_generic_trace_elem* element) {
    using Kind = Element::Kind;
    OpenCsd& self = owner(context);
    switch (element->elem_type) {
      case OCSD_GEN_TRC_ELEM_INSTR_RANGE: take_range(self, index, *element); break;
      case OCSD_GEN_TRC_ELEM_EXCEPTION: take_exception(self, index, *element); break;
      case OCSD_GEN_TRC_ELEM_PE_CONTEXT: take_context(self, index, element->context); break;
      case OCSD_GEN_TRC_ELEM_TIMESTAMP: self.add(Kind::Timestamp, index, element->timestamp); break;
      case OCSD_GEN_TRC_ELEM_ADDR_NACC: {
        Element& added = self.add(Kind::Unmapped, index);
        added.address = trimmed(self, element->st_addr);
        added.isa = self.aarch64_ ? Isa::A64 : Isa::A32;
        break;
      }
      case OCSD_GEN_TRC_ELEM_TRACE_ON:
        self.add(element->trace_on_reason == TRACE_ON_OVERFLOW ? Kind::Overflow : Kind::Stop, index);
        break;
      case OCSD_GEN_TRC_ELEM_NO_SYNC: {
        const unsync_info_t reason = element->unsync_eot_info;
        self.add(reason == UNSYNC_OVERFLOW     ? Kind::Overflow
                 : reason == UNSYNC_BAD_PACKET ? Kind::BadPacket
                                               : Kind::Stop,
                 index);
        break;
      }
      case OCSD_GEN_TRC_ELEM_MEMTRANS: {
        const trace_memtrans_t what = element->mem_trans;
        self.add(what == OCSD_MEM_TRANS_START    ? Kind::TransactionStart
                 : what == OCSD_MEM_TRANS_COMMIT ? Kind::TransactionCommit
                 : what == OCSD_MEM_TRANS_FAIL   ? Kind::TransactionFailure
                                                 : Kind::InTransaction,
                 index);
        break;
      }
      case OCSD_GEN_TRC_ELEM_I_RANGE_NOPATH:
      case OCSD_GEN_TRC_ELEM_ADDR_UNKNOWN: self.add(Kind::Stop, index); break;
      default: break;
    }
    // In ETMv4 a timestamp's count is part of the next count too.
    const bool repeated = self.unit_.is_v4() && element->elem_type == OCSD_GEN_TRC_ELEM_TIMESTAMP;
    if (element->has_cc != 0 && element->cycle_count != 0 && !repeated) {
      self.add(Kind::Cycles, index, element->cycle_count);
    }
    return OCSD_RESP_CONT;
  }

  /// A monitor sees each packet before the decoder does, and so can mark it as bad.
  static void monitor(const void* context, ocsd_datapath_op_t op, ocsd_trc_index_t index, const void* packet, u32 size,
                      const u8* /*bytes*/) {
    if (op != OCSD_OP_DATA || packet == nullptr) return;
    auto& seen = *static_cast<ocsd_etmv4_i_pkt*>(const_cast<void*>(packet));
    OpenCsd& self = owner(context);
    self.next_packet_ = seen.type != ETM4_PKT_I_NOTSYNC ? std::optional<u32>(index + size) : std::nullopt;
    if (self.list_ || self.guard_.admits(seen)) return;
    seen.type = ETM4_PKT_I_BAD_SEQUENCE;
    self.add(Element::Kind::BadPacket, index);  // the decoder tells late, or not at all
  }

  static ocsd_datapath_resp_t packet(const void* context, ocsd_datapath_op_t op, ocsd_trc_index_t index,
                                     const void* packet) {
    OpenCsd& self = owner(context);
    std::array<char, 512> text{};
    if (op == OCSD_OP_DATA &&
        opencsd_library().pkt_str(protocol_of(self.unit_), packet, text.data(), text.size()) == OCSD_OK) {
      self.list_(index, text.data());
    }
    return OCSD_RESP_CONT;
  }
};

OpenCsd::OpenCsd(const Unit& unit, Memory* memory) : unit_(unit), memory_(memory) {
  const std::lock_guard lock(tables());
  create(OCSD_CREATE_FLG_FULL_DECODER);
  ok_ = ok_ && opencsd_library().dt_set_gen_elem_outfn(tree_, Callbacks::element, this) == OCSD_OK &&
        opencsd_library().dt_add_callback_mem_acc(tree_, 0, ~u64{0}, OCSD_MEM_SPACE_ANY, Callbacks::read, this) ==
            OCSD_OK;
}

OpenCsd::OpenCsd(const Unit& unit, std::function<void(u32, std::string_view)> list)
    : unit_(unit), list_(std::move(list)) {
  const std::lock_guard lock(tables());
  create(OCSD_CREATE_FLG_PACKET_PROC);
  ok_ = ok_ && opencsd_library().dt_attach_packet_callback(tree_, id_, OCSD_C_API_CB_PKT_SINK,
                                                           reinterpret_cast<void*>(Callbacks::packet), this) == OCSD_OK;
}

OpenCsd::~OpenCsd() {
  const std::lock_guard lock(tables());
  if (tree_ != nullptr) opencsd_library().destroy_dcd_tree(tree_);
}

void OpenCsd::create(int flags) {
  // Its one logger would print, and keeps the last error without a lock.
  [[maybe_unused]] static const ocsd_err_t silenced = opencsd_library().def_errlog_init(OCSD_ERR_SEV_NONE, 0);
  tree_ = opencsd_library().create_dcd_tree(OCSD_TRC_SRC_SINGLE, 0);
  if (tree_ == nullptr) return;

  const Unit& u = unit_;
  const ocsd_core_profile_t profile = u.is_m_profile() ? profile_CortexM : profile_CortexA;
  const bool is_v8m = (u.idr1 >> 4 & 15) >= 2;  // it came with ETMv4.2
  const ocsd_arch_version_t arch = !u.is_m_profile() ? ARCH_AA64 : is_v8m ? ARCH_V8 : ARCH_V7;
  const ocsd_etmv3_cfg v3{u.idr0, u.config, u.idr1, kTraceId, ARCH_V7, profile};
  const ocsd_ptm_cfg ptm{u.idr0, u.config, u.idr1, kTraceId, ARCH_V7, profile_CortexA};
  const ocsd_etmv4_cfg v4{u.idr0, versioned_idr1(u), u.idr2, u.idr8, 0, 0, 0, 0, 0, u.config, kTraceId, arch, profile};
  const std::pair<const char*, const void*> decoders[] = {
      {OCSD_BUILTIN_DCD_ETMV3, &v3}, {OCSD_BUILTIN_DCD_PTM, &ptm}, {OCSD_BUILTIN_DCD_ETMV4I, &v4}};
  const auto [name, config] = decoders[static_cast<size_t>(std::min(u.protocol, Protocol::EtmV4))];
  ok_ = opencsd_library().dt_create_decoder(tree_, name, flags, config, &id_) == OCSD_OK;
  if (!u.is_v4()) return;
  ok_ = ok_ && opencsd_library().dt_attach_packet_callback(
                   tree_, id_, OCSD_C_API_CB_PKT_MON, reinterpret_cast<void*>(Callbacks::monitor), this) == OCSD_OK;
}

Element& OpenCsd::add(Element::Kind kind, u32 index, u64 value) {
  range_is_open_ = false;
  Element& element = elements_.emplace_back(Element{.kind = kind, .index = index, .value = value});
  if (memory_ != nullptr) memory_->notice(element);
  return element;
}

/// Returns how many of the bytes OpenCSD took, which is at least one.
size_t OpenCsd::process(Bytes bytes, u32 index) {
  u32 done = 0;
  const auto response =
      opencsd_library().dt_process_data(tree_, OCSD_OP_DATA, index, bytes.size(), bytes.data(), &done);
  done = std::clamp<u32>(done, 1, bytes.size());
  if (OCSD_DATA_RESP_IS_FATAL(response)) {
    add(Element::Kind::BadPacket, index + done - 1);
    opencsd_library().dt_process_data(tree_, OCSD_OP_RESET, index + done, 0, nullptr, nullptr);
    next_packet_.reset();
  }
  return done;
}

/// Takes the bytes of an Instrumentation packet, which may have begun in the last slice. Returns their number.
size_t OpenCsd::take_instrumentation(Bytes bytes, u32 index) {
  const size_t size = std::min(bytes.size(), kInstrumentationSize - instrumentation_.size());
  instrumentation_.insert(instrumentation_.end(), bytes.begin(), bytes.begin() + size);
  if (instrumentation_.size() < kInstrumentationSize) return size;
  next_packet_ = index + size;
  const Element& element = add(Element::Kind::Instrumentation, *next_packet_ - kInstrumentationSize,
                               load<u64>(&instrumentation_[kInstrumentationSize - sizeof(u64)]));
  if (list_) list_(element.index, fmt::format("I_ITE : Instrumentation; Payload={:#x}", element.value));
  instrumentation_.clear();
  return size;
}

std::vector<Element> OpenCsd::feed(Bytes bytes, u32 index, bool last) {
  range_is_open_ = false;
  // OpenCSD 1.3 does not know Instrumentation packets, so it is stopped before each byte that could start one.
  const bool screens = unit_.has_instrumentation();
  while (ok_ && !bytes.empty()) {
    const bool starts = screens && bytes[0] == kInstrumentationHeader && next_packet_ == index;
    const auto stop = screens ? std::find(bytes.begin() + 1, bytes.end(), kInstrumentationHeader) : bytes.end();
    const size_t done = starts || !instrumentation_.empty() ? take_instrumentation(bytes, index)
                                                            : process(bytes.first(stop - bytes.begin()), index);
    bytes = bytes.subspan(done);
    index += done;
  }
  if (ok_ && last) opencsd_library().dt_process_data(tree_, OCSD_OP_EOT, index, 0, nullptr, nullptr);
  return std::exchange(elements_, {});
}

}  // namespace ptdecode::etm

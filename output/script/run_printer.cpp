#include "output/script/run_printer.h"

#include <algorithm>

#include "decoder/flow/branch_set.h"

#ifdef __x86_64__
#include <immintrin.h>
#endif

namespace ptdecode::script {
namespace {

constexpr size_t kInitialEnds = 4096;

/// The text of a branch's two addresses.
class PortableAddresses {
 public:
  PortableAddresses(u64 from, u64 to) : from_(from), to_(to) {}

  void put_from(char* at) const { put_address(at, from_); }
  void put_to(char* at) const { put_address(at, to_); }

 private:
  u64 from_;
  u64 to_;
};

#ifdef __x86_64__
/// Converts both at once.
class Avx2Addresses {
 public:
  PTDECODE_MODERN_CPU Avx2Addresses(u64 from, u64 to) : text_(convert(_mm_set_epi64x(to, from))) {}

  /// Of two offsets from a base, which is in both halves of `base`.
  PTDECODE_MODERN_CPU Avx2Addresses(__m128i base, u32 from, u32 to)
      : text_(convert(_mm_add_epi64(base, _mm_insert_epi32(_mm_cvtsi32_si128(from), to, 2)))) {}

  PTDECODE_MODERN_CPU void put_from(char* at) const {
    _mm_storeu_si128(reinterpret_cast<__m128i*>(at), _mm256_castsi256_si128(text_));
  }
  PTDECODE_MODERN_CPU void put_to(char* at) const {
    _mm_storeu_si128(reinterpret_cast<__m128i*>(at), _mm256_extracti128_si256(text_, 1));
  }

 private:
  PTDECODE_MODERN_CPU static __m256i convert(__m128i both) {
    const __m128i big_endian = _mm_setr_epi8(7, 6, 5, 4, 3, 2, 1, 0, 15, 14, 13, 12, 11, 10, 9, 8);
    const __m256i bytes = _mm256_cvtepu8_epi16(_mm_shuffle_epi8(both, big_endian));
    const __m256i nibbles = _mm256_srli_epi16(_mm256_or_si256(bytes, _mm256_slli_epi16(bytes, 12)), 4);
    const __m256i digits = _mm256_broadcastsi128_si256(_mm_loadu_si128(reinterpret_cast<const __m128i*>(kHexDigits)));
    // Taking 1 from each 128-bit half turns its leading zero digits into 0xff. A shuffle gives 0 for those, and
    // setting bit 5, which all digits have, makes that a space. The last digit is left alone.
    const __m256i borrow =
        _mm256_unpacklo_epi64(_mm256_setzero_si256(), _mm256_cmpeq_epi64(nibbles, _mm256_setzero_si256()));
    const __m256i less = _mm256_add_epi64(nibbles, _mm256_or_si256(borrow, _mm256_setr_epi64x(-1, 0, -1, 0)));
    constexpr auto kSigns = static_cast<i64>(0x8080808080808080);
    constexpr i64 kSignsButLast = 0x0080808080808080;
    const __m256i blanks = _mm256_and_si256(less, _mm256_setr_epi64x(kSigns, kSignsButLast, kSigns, kSignsButLast));
    return _mm256_or_si256(_mm256_shuffle_epi8(digits, _mm256_or_si256(nibbles, blanks)), _mm256_set1_epi8(' '));
  }

  __m256i text_;
};
#endif

u32 key_of(Edge edge) { return std::bit_cast<u32>(edge) | 1; }

bool has_tail(const Style& style) { return style.has(kInstructionFields) || style.has(Field::Srcline); }

}  // namespace

bool RunPrinter::serves(const Plan& plan) {
  if (!RunPrefix::serves(plan)) return false;
  const Style& style = plan.branch_style();
  return !style.has({Field::Callindent, Field::Srccode, Field::Disasm}) &&
         !(style.has(Field::Ipc) && has_tail(style)) && !(style.has(Field::Insn) && plan.options.disassemble) &&
         !plan.filter.tests_addresses();
}

RunPrinter::RunPrinter(const Plan& plan, CodeText& code, HeadPrinter& head, size_t budget)
    : plan_(plan),
      style_(plan.branch_style()),
      code_(code),
      prefix_(plan, head),
      budget_(budget),
      samples_(plan.itrace.branch_filter()),
      has_tail_(has_tail(style_)),
      has_ipc_(style_.has(Field::Ipc)),
      plain_(!has_ipc_ && style_.has(Field::Ip) && style_.shows_target && !style_.has(Field::Flags) && !has_tail_ &&
             !plan.filter.tests_code()),
      sources_(kInitialEnds),
      targets_(kInitialEnds),
      tails_(has_tail_ ? kInitialEnds : 0) {
  put_lines_ = &RunPrinter::put_lines_portably;
#ifdef __x86_64__
  if (has_modern_cpu()) put_lines_ = &RunPrinter::put_lines_avx2;
#endif
}

template <class Addresses>
[[gnu::always_inline]] inline const Jump* RunPrinter::put_lines(char*& end, const Layout& layout, const Jump* next,
                                                                const Jump* last) const {
  // Stores of text may alias anything, so all that the loop reads is copied first.
  const End* const sources = sources_.data();
  const End* const targets = targets_.data();
  const u32* const tails = has_tail_ ? tails_.data() : nullptr;
  const char* const flags = style_.has(Field::Flags) ? prefix_.flags(BranchKind::None) : nullptr;
  const PaddedText* ipc = has_ipc_ ? ipcs_.texts() + (next - first_jump_) : nullptr;
  const char* const texts = pool_.base();
  const u32 mask = sources_.size() - 1;
  const PaddedText prefix = prefix_.text();
  const size_t source_width = style_.has(Field::Ip) ? kAddressWidth : 0;
  const size_t target_width = style_.shows_target ? kAddressWidth : 0;
  const size_t flags_width = kFlagsWidth + (source_width != 0 ? 1 : 0);
  const Layout::Bases bases = layout.bases();

  char* at = end;
  for (; next != last; ++next) {
    const auto [from, to] = *next;
    const End& source = sources[from.block_index() & mask];
    const End& target = targets[to.block_index() & mask];
    if (source.key != key_of(from) || target.key != key_of(to)) [[unlikely]] {
      break;
    }
    const PaddedText* const own_ipc = ipc != nullptr ? ipc++ : nullptr;
    if (source.text == TextPool::kNone) continue;
    const Addresses addresses(bases[source.image] + source.offset, bases[target.image] + target.offset);

    at = put_text<96>(at, prefix);
    if (flags != nullptr) {
      at = put_text<32>(at, {flags + static_cast<u8>(from.kind()) * (kFlagsWidth + 1), flags_width});
    }
    addresses.put_from(at);
    at = put_text(at + source_width, TextPool::at(texts, source.text));
    addresses.put_to(at);
    at = put_text(at + target_width, TextPool::at(texts, target.text));
    if (tails != nullptr) at = put_text(at, TextPool::at(texts, tails[from.block_index() & mask]));
    if (own_ipc != nullptr) at = put_text<32>(at - 1, *own_ipc);  // over the newline, and with one
  }
  end = at;
  return next;
}

const Jump* RunPrinter::put_lines_portably(char*& end, Blocks /*blocks*/, const Layout& layout, const Jump* next,
                                           const Jump* last) const {
  return put_lines<PortableAddresses>(end, layout, next, last);
}

#ifdef __x86_64__
PTDECODE_MODERN_CPU inline const Jump* RunPrinter::put_local_lines(char*& end, const Placement& placement,
                                                                   const Jump* next, const Jump* last) const {
  // An edge, shifted and masked, is the byte offset of its End, whose first word has both the key and the image.
  static_assert(sizeof(Block) == 2 * sizeof(End) && offsetof(End, image) == sizeof(u32));
  const auto* const sources = reinterpret_cast<const u8*>(sources_.data());
  const auto* const targets = reinterpret_cast<const u8*>(targets_.data());
  const u64 mask = (sources_.size() - 1) * sizeof(End);
  const u64 tag = u64{placement.image} << 32 | 1;
  const char* const texts = pool_.base();
  const __m128i base = _mm_set1_epi64x(static_cast<i64>(placement.base));
  const size_t prefix_size = prefix_.text().size;
  const auto* const prefix = reinterpret_cast<const __m256i*>(prefix_.text().data);
  const __m256i prefix0 = _mm256_loadu_si256(prefix);
  const __m256i prefix1 = _mm256_loadu_si256(prefix + 1);
  const __m256i prefix2 = _mm256_loadu_si256(prefix + 2);

  char* at = end;
  for (; next != last; ++next) {
    const u64 from = std::bit_cast<u32>(next->from);
    const u64 to = std::bit_cast<u32>(next->to);
    const u8* const source = sources + (from >> 1 & mask);
    const u8* const target = targets + (to >> 1 & mask);
    if (load<u64>(source) != (from | tag) || load<u64>(target) != (to | tag)) [[unlikely]] {
      break;
    }
    const Avx2Addresses addresses(base, load<u32>(source + offsetof(End, offset)),
                                  load<u32>(target + offsetof(End, offset)));
    const PaddedText source_text = TextPool::at(texts, load<u32>(source + offsetof(End, text)));
    const PaddedText target_text = TextPool::at(texts, load<u32>(target + offsetof(End, text)));

    auto* const line = reinterpret_cast<__m256i*>(at);
    _mm256_storeu_si256(line, prefix0);
    _mm256_storeu_si256(line + 1, prefix1);
    _mm256_storeu_si256(line + 2, prefix2);
    addresses.put_from(at + prefix_size);
    at = put_text(at + prefix_size + kAddressWidth, source_text);
    addresses.put_to(at);
    at = put_text(at + kAddressWidth, target_text);
  }
  end = at;
  return next;
}

PTDECODE_MODERN_CPU [[gnu::flatten]] const Jump* RunPrinter::put_lines_avx2(char*& end, Blocks blocks,
                                                                            const Layout& layout, const Jump* next,
                                                                            const Jump* last) const {
  const bool plain = plain_ && prefix_.text().size <= 3 * sizeof(__m256i);
  for (;;) {
    const Jump* stop = last;
    if (plain) {
      next = put_local_lines(end, layout[blocks[next->from].image], next, last);
      if (next != last) stop = next + 1;
    }
    next = put_lines<Avx2Addresses>(end, layout, next, stop);
    if (next != stop || next == last) return next;
  }
}
#endif

size_t RunPrinter::print(TextBuffer& out, const Batch& batch, const BranchRun& run, const Edge* edges, size_t count) {
  prefix_.prepare(run);
  const BranchRun* last_run = &run;
  const bool whole = edges == run.begin && edges + count == run.end;
  while (whole && last_run != &batch.runs.back() && prefix_.continues(*last_run, last_run[1]) &&
         static_cast<size_t>(last_run[1].end - edges) <= kMostEdgesAtOnce) {
    count = (++last_run)->end - edges;
  }

  Jump chosen[kMostEdgesAtOnce];
  Jump* last = chosen;
  samples_.for_each(edges, edges + count,
                    [&](const Edge* edge) { std::memcpy(static_cast<void*>(last++), edge, sizeof(Jump)); });
  if (has_ipc_) ipcs_.prepare({&run, last_run + 1}, {edges, count}, samples_);
  first_jump_ = chosen;
  const size_t longest_ipc = has_ipc_ ? kLongestIpc : 0;
  for (const Jump* next = chosen; next != last;) {
    const size_t longest_line =
        prefix_.text().size + kFlagsWidth + 1 + 2 * kAddressWidth + 3 * pool_.longest() + longest_ipc;
    char* end = out.room((last - next) * longest_line);
    next = (this->*put_lines_)(end, batch.blocks, *run.layout, next, last);
    out.set_end(end);
    if (next != last) cache(batch, run, *next);
  }
  first_jump_ = nullptr;
  return last_run - &run;
}

void RunPrinter::make_room(u32 block_index) {
  if (pool_.bytes() > budget_ / 2) {
    pool_.clear();
    sources_.assign(sources_.size(), {});
    targets_.assign(targets_.size(), {});
  }
  while (block_index >= sources_.size() && 4 * sources_.size() * sizeof(End) <= budget_ / 2) {
    double_table(sources_);
    double_table(targets_);
    double_table(tails_);
  }
}

void RunPrinter::cache(const Batch& batch, const BranchRun& run, Jump jump) {
  make_room(std::max(jump.from.block_index(), jump.to.block_index()));
  const u32 mask = sources_.size() - 1;
  const Task& task = run.layout->task();
  const auto keep = [&](const Location& location) {
    const bool unique = location.symbol && style_.has(Field::Symoff);
    const u32 text = unique ? pool_.add(scratch_.view()) : pool_.intern(scratch_.view());
    scratch_.clear();
    return text;
  };
  const auto locate = [&](const Block& block, u64 address) {
    const Mapping* mapping = (*run.layout)[block.image].mapping;
    Location location{mapping, mapping->offset_of(address)};
    if (style_.has(Field::Sym) || plan_.filter.tests_code()) {
      location.symbol = location.binary()->symbol(location.offset);
    }
    return location;
  };

  if (End& source = sources_[jump.from.block_index() & mask]; source.key != key_of(jump.from)) {
    const Block& block = batch.blocks[jump.from];
    const u64 address = run.layout->branch_address(block);
    const Location location = locate(block, address);
    source = {key_of(jump.from), block.image, block.offset + block.last()};
    if (plan_.filter.passes_code(address, location)) {
      if (style_.has(Field::Ip)) code_.put_place(scratch_, style_, location);
      if (style_.shows_target) scratch_.put(" => ");
      source.text = keep(location);
    }
    if (has_tail_ && source.text != TextPool::kNone) {
      code_.put_source_line(scratch_, style_, location, "\n  ");
      code_.put_instruction(scratch_, style_, code_.instruction(task, address, block.isa()));
      scratch_.put('\n');
      tails_[jump.from.block_index() & mask] = keep({});
    }
  }

  if (End& target = targets_[jump.to.block_index() & mask]; target.key != key_of(jump.to)) {
    const Block& block = batch.blocks[jump.to];
    const Location location = style_.shows_target ? locate(block, run.layout->address(block)) : Location{};
    if (style_.shows_target) code_.put_place(scratch_, style_, location);
    if (!has_tail_) scratch_.put('\n');
    target = {key_of(jump.to), block.image, block.offset, keep(location)};
  }
}

}  // namespace ptdecode::script

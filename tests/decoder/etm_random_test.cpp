// Seeded properties of the CoreSight decoders, on random code with a random run through it.
#include <gtest/gtest.h>

#include <map>
#include <random>
#include <utility>

#include "decoder/etm/packets.h"
#include "tests/support/etm_scenario.h"

namespace ptdecode::test {
namespace {

using namespace v4;

constexpr u64 kBase = 0xaaaa0001fe00;  // the code straddles what a short address can reach
constexpr u32 kInstructions = 300;
constexpr Show kAll{.times = true, .tasks = true};

class RandomRun {
 public:
  RandomRun(u32 seed, bool return_stack, bool dense_timing = false)
      : random_(seed), return_stack_(return_stack), dense_timing_(dense_timing) {
    std::vector<u8> bytes;
    for (u32 i = 0; i < kInstructions; ++i) {
      const u32 offset = below(kInstructions) - i;
      const u32 choices[] = {0x54000001 | (offset & 0x7ffff) << 5,
                             0x94000000 | (offset & 0x3ffffff),
                             0xd65f03c0,
                             0x14000000 | (offset & 0x3ffffff),
                             0xd61f0020,
                             0xd63f0040,
                             0xd5033fdf};
      const bool plain = i < 40 || below(3) != 0;  // the first run is longer than a block
      const u32 word = i + 1 == kInstructions ? choices[2] : plain ? 0xd503201f : choices[below(2) * below(7)];
      bytes.insert(bytes.end(), reinterpret_cast<const u8*>(&word), reinterpret_cast<const u8*>(&word + 1));
      code_.push_back(decode_arm(Bytes(bytes).last(4), Isa::A64, 0));
    }
    context.map(kBase, bytes);
    synchronize();
    while (packets.size() < 100000) step();
    flush();
  }

  MemoryContext context;
  std::string packets;

 private:
  u32 below(u32 bound) { return random_() % bound; }
  u64 anywhere() { return kBase + 4 * below(kInstructions); }

  /// Packs the atoms with headers chosen at random.
  void flush() {
    while (!atoms_.empty()) {
      const u8 header = etm::kFirstAtomHeader + below(64);
      const auto [bits, count] = etm::atoms_of(header);
      bool fits = count <= atoms_.size();
      for (u32 i = 0; fits && i < count; ++i) fits = atoms_[i] == ((bits >> i & 1) != 0);
      if (!fits) continue;
      packets += little_endian(header, 1);
      atoms_.erase(atoms_.begin(), atoms_.begin() + count);
    }
  }

  void add(const std::string& packet) {
    flush();
    packets += packet;
  }

  void synchronize() {
    last_sync_ = packets.size();
    add(v4::sync() + locate(last_address_ = pc_, tid_) + timestamp(++time_));
    returns_.clear();
  }

  void send_address() {
    const u64 changed = pc_ ^ std::exchange(last_address_, pc_);
    const u64 low = pc_ >> 2 & 0x7f;
    if (changed == 0) return add("90");
    if (changed >> 9 == 0) return add("95" + little_endian(low, 1));
    if (changed >> 17 == 0) return add("95" + little_endian(low | 0x80 | (pc_ >> 9) << 8, 2));
    add("9a" + long_address(pc_).substr(0, 8));
  }

  /// Cycle counts of all three formats, and timestamps that give only their low bits.
  void add_timing() {
    while (dense_timing_ && below(4) == 0) {
      const std::string choices[] = {little_endian(0x11 + below(3), 1), "0c" + little_endian(1 + below(15), 1),
                                     "0e8101"};
      if (below(3) != 0) {
        add(choices[below(3)]);
      } else {
        add(++time_ % 128 == 0 ? timestamp(time_) : "02" + little_endian(time_ % 128, 1));
      }
    }
  }

  void step() {
    if (below(400) == 0) {
      add(exception(kIrq, pc_) + locate(0xffff800008011480, tid_));
      tid_ = 1 + below(3);
      add(trace_on(last_address_ = pc_ = anywhere(), tid_) + timestamp(++time_));
      returns_.clear();
    }
    const Instruction& instruction = code_[(pc_ - kBase) / 4];
    const BranchKind kind = instruction.kind;
    const u64 next = pc_ += 4;
    if (kind == BranchKind::None) return;
    const bool taken = kind != BranchKind::Conditional || below(2) == 0;
    atoms_.push_back(taken);
    add_timing();
    if (is_direct(kind)) {
      if (taken) pc_ += instruction.displacement;
    } else if (kind == BranchKind::Return && !returns_.empty()) {
      pc_ = returns_.back();
      returns_.pop_back();
      if (!return_stack_) send_address();
    } else if (kind != BranchKind::Barrier) {
      pc_ = anywhere();
      send_address();
    }
    if ((flags_of(kind) & kCall) != 0) returns_.push_back(next);
    if (returns_.size() > 8) returns_.erase(returns_.begin());
    if (below(50) == 0) add(timestamp(++time_));
    add_timing();
    if (packets.size() - last_sync_ > 6000) synchronize();
  }

  std::mt19937 random_;
  bool return_stack_;
  bool dense_timing_;
  std::vector<Instruction> code_;
  u64 pc_ = kBase;
  u32 tid_ = 1;
  u64 time_ = 0;
  u64 last_address_ = 0;
  size_t last_sync_ = 0;
  std::deque<bool> atoms_;
  std::vector<u64> returns_;
};

etm::Unit unit_for(u32 seed) {
  return unit(kTimestamps | (seed % 2 != 0 ? u32{kReturnStack} : 0),
              seed % 4 < 2 ? etm::Protocol::EtmV4 : etm::Protocol::Ete);
}

TEST(EtmRandom, TheWalkerAgreesWithOpenCsdInChunksOfAnySize) {
  for (u32 seed = 0; seed < 4; ++seed) {
    SCOPED_TRACE(seed);
    const RandomRun run(seed, unit_for(seed).has_return_stack());
    const EtmTrace trace(unit_for(seed), {run.packets});
    const std::vector<std::string> wanted = flow_lines(trace.decoder(run.context, true), kAll);
    ASSERT_GT(wanted.size(), 10000);
    for (const std::string& line : wanted) ASSERT_FALSE(line.starts_with("error")) << line;
    EXPECT_EQ(flow_lines(trace.decoder(run.context, true, 3000), kAll), wanted);
    for (const u64 chunk_bytes : {13, 1000, 1 << 20}) {
      EXPECT_EQ(flow_lines(trace.decoder(run.context, false, chunk_bytes), kAll), wanted) << chunk_bytes;
    }
  }
}

/// The instructions, time and cycles at each stamp, counted from the start of the trace. Chunks are decoded ahead.
std::vector<std::array<u64, 3>> stamps_of(const etm::Decoder& decoder) {
  BlockCache cache;
  FlowBuilder builder(cache);
  std::vector<std::array<u64, 3>> stamps;
  std::shared_ptr<const Seam> exit;
  u64 instructions = 0;
  u64 cycles = 0;
  size_t guessed = 0;
  for (size_t chunk = 0; chunk < decoder.chunk_count(); ++chunk) {
    Flow flow;
    if (decoder.decode(chunk, nullptr, builder, flow) && (chunk == 0 || flow.entry->matches(*exit))) {
      ++guessed;
    } else {
      decoder.decode(chunk, exit.get(), builder, flow);
    }
    for (const Stamp& stamp : flow.stamps) {
      stamps.push_back({instructions + stamp.instructions, stamp.time, cycles + stamp.cycles});
    }
    instructions += flow.marks.back().instructions;
    cycles += flow.cycle_base_step;
    exit = flow.exit;
  }
  EXPECT_GE(guessed * 10, decoder.chunk_count() * 9);
  return stamps;
}

TEST(EtmRandom, TheFastPathKeepsTimestampsAndCycles) {
  for (const u32 return_stack : {0U, u32{kReturnStack}}) {
    SCOPED_TRACE(return_stack);
    const RandomRun run(11, return_stack != 0, true);
    const EtmTrace trace(unit(kTimestamps | kCycleCounts | return_stack), {run.packets});
    const std::vector<std::string> lines = flow_lines(trace.decoder(run.context, true), kAll);
    const auto stamps = stamps_of(trace.decoder(run.context, true));
    ASSERT_GT(stamps.size(), 3000);
    for (const u64 chunk_bytes : {1000, 1 << 20}) {
      const std::vector<std::string> ours = flow_lines(trace.decoder(run.context, false, chunk_bytes), kAll);
      const auto [our_line, their_line] = std::ranges::mismatch(ours, lines);
      const auto from = [](const auto& all, auto line) {
        return std::vector(line, line + std::min<i64>(6, all.end() - line));
      };
      ASSERT_EQ(from(ours, our_line), from(lines, their_line)) << "line " << our_line - ours.begin();
      EXPECT_TRUE(stamps_of(trace.decoder(run.context, false, chunk_bytes)) == stamps) << chunk_bytes;
    }
  }
}

TEST(EtmRandom, EntriesAreGuessedRight) {
  const RandomRun run(5, true);
  const EtmTrace trace(unit_for(5), {run.packets, run.packets});
  for (const bool reference : {false, true}) {
    const etm::Decoder decoder = trace.decoder(run.context, reference, 4000);
    BlockCache cache;
    FlowBuilder builder(cache);
    std::shared_ptr<const Seam> exit;
    size_t right = 0;
    for (size_t chunk = 0; chunk < decoder.chunk_count(); ++chunk) {
      Flow told;
      Flow guessed;
      ASSERT_TRUE(decoder.decode(chunk, exit.get(), builder, told));
      ASSERT_TRUE(decoder.decode(chunk, nullptr, builder, guessed));
      if (chunk == 0 || guessed.entry->matches(*exit)) {
        ++right;
        EXPECT_EQ(guessed.edges.size(), told.edges.size());
        EXPECT_TRUE(guessed.exit->matches(*told.exit));
      }
      exit = told.exit;
    }
    EXPECT_GE(right * 10, decoder.chunk_count() * 9) << reference;
  }
}

TEST(EtmRandom, DamageIsLocalAndAlikeInChunksOfAnySize) {
  const RandomRun run(7, true);
  const auto clean = flow_lines(EtmTrace(unit_for(7), {run.packets}).decoder(run.context, false), kAll);
  std::mt19937 random(7);
  for (int round = 0; round < 6; ++round) {
    SCOPED_TRACE(round);
    EtmTrace trace(unit_for(7), {run.packets});
    for (int i = 0; i < 30; ++i) trace.bytes()[random() % (trace.bytes().size() / 3)] = random();
    for (const bool reference : {false, true}) {
      const auto lines = flow_lines(trace.decoder(run.context, reference), kAll);
      ASSERT_GT(lines.size(), clean.size() / 2);
      EXPECT_NE(lines, clean);
      EXPECT_TRUE(std::equal(clean.rbegin(), clean.rbegin() + clean.size() / 2, lines.rbegin())) << reference;
      EXPECT_EQ(flow_lines(trace.decoder(run.context, reference, 101), kAll), lines) << reference;
    }
  }
}

TEST(EtmRandom, FramesSplitAsTheyWereInterleaved) {
  std::mt19937 random(1);
  std::vector<u8> frames(200000 / 16 * 16);
  std::map<u8, std::vector<u8>> wanted;
  u8 id = 0;
  for (u8* frame = frames.data(); frame != frames.data() + frames.size(); frame += 16) {
    for (unsigned slot = 0; slot < 8; ++slot) {
      const u8 old_id = id;
      const bool changes = random() % 6 == 0;
      const u8 data = random();
      if (changes) id = random() % 4;
      if (!changes) wanted[id].push_back(data);
      frame[2 * slot] = changes ? id << 1 | 1 : data & 0xfe;
      frame[15] |= (data & 1) << slot;
      if (slot < 7) wanted[changes && data % 2 != 0 ? old_id : id].push_back(frame[2 * slot + 1] = random());
    }
  }
  const MemorySource source(frames);
  etm::FrameStore store(source);
  store.add(0, frames.size());
  std::map<u8, std::vector<u8>> got;
  for (size_t slab = 0; slab < store.slabs().size(); ++slab) {
    for (const etm::Share& share : store.slabs()[slab].shares) {
      got[share.id].resize(got[share.id].size() + share.size);
      store.read(slab, share.id, 0, std::span(got[share.id]).last(share.size));
    }
  }
  wanted.erase(0);  // padding
  EXPECT_EQ(got, wanted);
}

}  // namespace
}  // namespace ptdecode::test

#pragma once

#include "decoder/warm/leg_learner.h"

namespace ptdecode::pt {

/// All that a decoder knows at the start of a trace, or right after a PSB+ while nothing unusual is going on.
struct SyncState {
  u64 position = 0;
  Phase phase = Phase::Searching;
  u64 ip = 0;
  Isa isa = Isa::X64;
  LastIp last_ip;
};

/// Cuts packets into legs, and counts those in a table.
class LegFollower {
 public:
  LegFollower(LegTable& table, LegLearner& learner) : table_(table), learner_(learner) {}

  /// Counts the legs from `from` through the next PSB+ or to the end, and moves `from` there. If there is anything on
  /// the way that takes the Interpreter, it returns false, and has taken back all its hits.
  bool follow(Bytes trace, SyncState& from);

  /// How far the last call got.
  u64 position() const { return now_.position; }

 private:
  /// The addresses that compressed returns go back to: the newest of those that the Interpreter would have.
  class Returns {
   public:
    bool empty() const { return depth_ == 0; }
    u64 top() const { return addresses_[depth_ - 1]; }
    void clear() { depth_ = 0; }
    void apply(const Leg& leg, const u64* calls);

   private:
    static constexpr size_t kCapacity = 128;
    static constexpr size_t kKept = 96;  // hardware compresses 64

    void push_many(std::span<const u64> calls);

    std::array<u64, kCapacity + LegTable::kReadableCalls> addresses_{};
    size_t depth_ = 0;
  };

  enum class Progress : u8 { More, Done, Refused };

  bool run(const SyncState& from);
  bool take_common_packets();
  Progress take_packet();
  std::optional<Packet> read_packet();
  bool take_outcomes(TntBits bits);
  bool take_psb();
  bool take_status(const Packet& packet);
  bool take_leg(u64 tnts, u8 closer, u64 to);
  const Leg* count(const LegKey& key);
  Leg* learn(const LegKey& key);
  const Leg* resume_after_returns(const Leg* leg, u8 closer, u64 to);

  LegTable& table_;
  LegLearner& learner_;
  Bytes trace_;
  i64 hit_ = 1;  ///< -1 while hits are taken back
  SyncState now_;
  Isa next_isa_ = Isa::X64;  ///< of the last MODE.Exec, which holds from the next target on
  u64 last_end_ = 0;         ///< of the last leg
  Returns returns_;
};

}  // namespace ptdecode::pt

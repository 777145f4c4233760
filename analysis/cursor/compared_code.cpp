#include "analysis/cursor/compared_code.h"

#include <utility>

#include "analysis/cursor/named_code.h"

namespace ptdecode {

ComparedCode::ComparedCode(Session& session, Cursor& cursor, const SampleFilter& filter, const std::string& function,
                           Units& units)
    : cursor_(cursor),
      filter_(filter),
      function_(function),
      units_(units),
      symbolizer_(session.timeline()),
      kernel_start_(session.timeline().kernel_start()) {}

void ComparedCode::start(const CursorThread& thread) {
  call_depth_ = 0;
  system_call_ = 0;
  if (cursor_.seek(thread.id, 0)) return find_block(true);
  state_ = State::Ended;
}

void ComparedCode::skip(unsigned instructions) {
  const CursorPlace& place = cursor_.place();
  last_position_ = place.position + place.block.instructions - count() + instructions - 1;
  if (instructions == count()) return find_block(false);
  for (; instructions != 0; --instructions) starts_ &= starts_ - 1;
  address_ += std::countr_zero(starts_);
  starts_ >>= std::countr_zero(starts_);
}

/// Goes on to the first block that counts: from the cursor's own if it `has_block`, and else from the next.
void ComparedCode::find_block(bool has_block) {
  const CursorPlace& place = cursor_.place();
  for (; !has_block || !counts(place); has_block = true) {
    // Calls cannot be paired after a gap, even one outside them.
    state_ = (place.events & CursorPlace::kGap) != 0 ? State::Lost : State::Ended;
    if (state_ == State::Lost || !cursor_.forward(Stride::Block)) return;
  }
  state_ = State::Running;
  address_ = place.address;
  starts_ = place.block.starts;
  locate(place);
}

bool ComparedCode::counts(const CursorPlace& place) {
  if (place.address >= kernel_start_) return false;
  // The kernel restarts an interrupted system call by going back one instruction.
  const u64 before = std::exchange(system_call_, is_system_call(place.block) ? last_address(place.block) : 0);
  if (place.address == before && place.block.instructions == 1) return false;
  if (!function_.empty()) {
    if (place.depth <= call_depth_ && (place.depth < call_depth_ || place.function != function_)) call_depth_ = 0;
    if (call_depth_ == 0 && place.function == function_ && cursor_.stack().front().entry != 0)
      call_depth_ = place.depth;
    if (call_depth_ == 0) return false;
  }
  return !filter_.tests_code() ||
         filter_.passes_code(place.address,
                             symbolizer_.resolve({.space = static_cast<SpaceId>(place.space)}, place.address));
}

void ComparedCode::locate(const CursorPlace& place) {
  const Location location = symbolizer_.locate({.space = static_cast<SpaceId>(place.space)}, place.address);
  if (location.mapping == mapping_ || location.mapping == nullptr) return;
  const Binary& binary = *location.binary();
  const std::string build_id = binary.build_id();
  std::string name = build_id.empty() ? binary.short_name() : build_id;
  shift_ = location.offset - place.address;
  mapping_ = location.mapping;
  // Generated code has no file, and lies anywhere. Its functions stand in for binaries.
  if (const Function generated =
          build_id.empty() && binary.path().empty() ? binary.function(location.offset) : Function{}) {
    name = generated.name;
    shift_ -= generated.start;
    mapping_ = nullptr;
  }
  unit_ = units_.try_emplace(name, units_.size()).first->second;
}

}  // namespace ptdecode

#include "decoder/spe/sources.h"

#include <algorithm>
#include <initializer_list>

namespace ptdecode::spe {
namespace {

using Source = Operation::Source;

constexpr SourceCodes codes_from(std::initializer_list<std::pair<size_t, Source>> known) {
  SourceCodes codes{};
  for (const auto& [code, source] : known) codes[code] = source;
  return codes;
}

// clang-format off
constexpr SourceCodes kArmCodes = codes_from({
    {0, Source::L1}, {8, Source::L2}, {9, Source::PeerCore}, {10, Source::LocalCluster}, {11, Source::L3},
    {12, Source::PeerCluster}, {13, Source::Remote}, {14, Source::Dram}});

constexpr SourceCodes kAmpereCodes = codes_from({
    {0, Source::PeerCore}, {3, Source::L3}, {5, Source::Remote}, {7, Source::Dram}, {8, Source::L1}, {9, Source::L2}});

// Of each pair, the odd code says that the line was modified.
constexpr SourceCodes kHiSiliconCodes = codes_from({
    {0, Source::PeerCore}, {1, Source::PeerCore}, {2, Source::L3}, {3, Source::L3}, {4, Source::PeerCluster},
    {5, Source::PeerCluster}, {6, Source::Remote}, {7, Source::Remote}, {16, Source::L2}, {17, Source::L2},
    {8, Source::Dram}, {9, Source::Remote}, {13, Source::Device}, {18, Source::L1}});

// Neoverse N1, N2, V1, V2 and V3; Cortex-A78C, A715, A720, A720AE and A725; Cortex-X1, X1C, X3, X4 and X925.
constexpr unsigned kArmParts[] = {0xd0c, 0xd49, 0xd40, 0xd4f, 0xd84, 0xd4b, 0xd4d, 0xd81, 0xd89, 0xd87,
                                  0xd44, 0xd4c, 0xd4e, 0xd82, 0xd85};
// clang-format on

Source source_by_events(const Operation& load) {
  using enum Operation::Event;
  const auto hit = [&](Operation::Event access, Operation::Event miss) { return load.had(access) && !load.had(miss); };
  if (hit(kL1dAccess, kL1dMiss)) return Source::L1;
  if (load.had(kRemoteAccess)) return Source::Remote;
  if (hit(kL2dAccess, kL2dMiss)) return Source::L2;
  if (hit(kLlcAccess, kLlcMiss)) return Source::L3;
  return load.had(kL1dMiss) || load.had(kL2dMiss) || load.had(kLlcMiss) ? Source::Missed : Source::Unknown;
}

}  // namespace

const SourceCodes* source_codes_of(std::uint64_t midr) {
  const unsigned part = midr >> 4 & 0xfff;
  switch (midr >> 24 & 0xff) {
    case 0x41: return std::ranges::count(kArmParts, part) != 0 ? &kArmCodes : nullptr;
    case 0x4e: return part == 0x010 ? &kArmCodes : nullptr;        // NVIDIA Olympus
    case 0xc0: return part == 0xac4 ? &kAmpereCodes : nullptr;     // AmpereOne A
    case 0x48: return part == 0xd06 ? &kHiSiliconCodes : nullptr;  // HIP12
    default: return nullptr;
  }
}

void find_source(Operation& operation, const SourceCodes* codes) {
  const bool loads = operation.kind == Operation::Kind::Load;
  if (loads && codes != nullptr && operation.has(Operation::kSourceCode) && operation.source_code < codes->size()) {
    operation.source = (*codes)[operation.source_code];
  }
  // None of these cpus has a source for a store.
  if (operation.source != Source::Unknown || (!loads && codes != nullptr)) {
    operation.parts |= Operation::kNamedSource;
  } else if (loads) {
    operation.source = source_by_events(operation);
  }
}

}  // namespace ptdecode::spe

// What recorded, PEBS and SPE samples hold besides their place and time.
#pragma once

#include "output/script/plan.h"

namespace ptdecode::script {

struct SampledRegisters {
  u64 abi = 0;
  std::vector<std::pair<unsigned, u64>> values;  ///< by perf's numbers, rising
};

struct Measurements {
  u64 weight = 0;
  u16 instruction_latency = 0;
  u64 data_source = 0;
  u64 transaction = 0;
  u64 physical_address = 0;
  u64 data_page_size = 0;
  u64 code_page_size = 0;
  std::vector<u8> raw;
  SampledRegisters at_interrupt;
  SampledRegisters in_user;
};

inline constexpr Fields kMeasuredFields = {Field::DataSrc, Field::Weight,   Field::InsLat,       Field::Iregs,
                                           Field::Uregs,   Field::PhysAddr, Field::DataPageSize, Field::CodePageSize};

/// All zero for a sample that was synthesized from branches.
Measurements measurements_of(const Plan& plan, const Batch& batch, const RawSample& sample);

/// The fields that go before the sample's address, after it, and last.
void put_weights(TextBuffer& out, const Style& style, const Measurements& measured);
void put_registers(TextBuffer& out, const Plan& plan, const Style& style, const Measurements& measured);
void put_pages(TextBuffer& out, const Style& style, const Measurements& measured);

}  // namespace ptdecode::script

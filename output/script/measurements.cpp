#include "output/script/measurements.h"

#include <optional>

#include "analysis/common/operations.h"
#include "analysis/common/split.h"

namespace ptdecode::script {
namespace {

/// PEBS items, as block type << 8 | item id.
constexpr u64 kGeneralRegisters = 1 << 8;
constexpr u64 kMemoryLatency = 5 << 8 | 2;
constexpr u64 kTransactionInfo = 5 << 8 | 3;

/// The item id of each of perf's x86 registers; segment registers have none.
constexpr int kPebsRegisters[] = {2, 5, 3, 4, 8, 9, 7, 6, 1, 0, -1, -1, -1, -1, -1, -1, 10, 11, 12, 13, 14, 15, 16, 17};

SampledRegisters recorded_registers(Bytes bytes, u64 mask) {
  ByteReader words(bytes);
  SampledRegisters registers{words.read<u64>()};
  for (; mask != 0 && words.left() != 0; mask &= mask - 1) {
    registers.values.emplace_back(std::countr_zero(mask), words.read<u64>());
  }
  return registers;
}

Measurements of_record(const PerfData& data, size_t number, const perf_event_attr& attr) {
  const SampleFields fields = data.sample_fields(data.record(number));
  const bool split_weight = (attr.sample_type & PERF_SAMPLE_WEIGHT_STRUCT) != 0;
  return {.weight = split_weight ? static_cast<u32>(fields.weight) : fields.weight,
          .instruction_latency = static_cast<u16>(split_weight ? fields.weight >> 32 : 0),
          .data_source = fields.data_source,
          .transaction = fields.transaction,
          .physical_address = fields.physical_address,
          .data_page_size = fields.data_page_size,
          .code_page_size = fields.code_page_size,
          .raw = {fields.raw.begin(), fields.raw.end()},
          .at_interrupt = recorded_registers(fields.registers, attr.sample_regs_intr),
          .in_user = recorded_registers(fields.user_registers, attr.sample_regs_user)};
}

Measurements of_pebs(std::span<const u64> words, const perf_event_attr& attr) {
  const auto item = [&](u64 key) -> std::optional<u64> {
    for (size_t at = 0; at + 1 < words.size(); at += 2) {
      if (words[at] == key) return words[at + 1];
    }
    return std::nullopt;
  };
  Measurements measured;
  if (attr.sample_type & PERF_SAMPLE_WEIGHT_TYPE) {
    // From Sapphire Rapids on, the cache's latency is in the upper half and the instruction's in the lower.
    const u64 latency = item(kMemoryLatency).value_or(0);
    measured.weight = latency >> 32 != 0 ? latency >> 32 & 0xffff : latency;
    measured.instruction_latency = latency >> 32 != 0 ? latency & 0xffff : 0;
    if (measured.weight == 0) measured.weight = static_cast<u32>(item(kTransactionInfo).value_or(0));
  }
  if (attr.sample_type & PERF_SAMPLE_REGS_INTR) {
    measured.at_interrupt.abi = PERF_SAMPLE_REGS_ABI_64;
    for (unsigned number = 0; number < std::size(kPebsRegisters); ++number) {
      if ((attr.sample_regs_intr >> number & 1) == 0 || kPebsRegisters[number] < 0) continue;
      if (const auto value = item(kGeneralRegisters | kPebsRegisters[number])) {
        measured.at_interrupt.values.emplace_back(number, *value);
      }
    }
  }
  return measured;
}

std::string register_name(std::string_view arch, unsigned number) {
  std::string_view names = "AX BX CX DX SI DI BP SP IP FLAGS CS SS DS ES FS GS R8 R9 R10 R11 R12 R13 R14 R15";
  if (arch == "aarch64" || arch == "arm64") {
    if (number < 30) return fmt::format("x{}", number);
    names = "lr sp pc";
    number -= 30;
  } else if (arch.starts_with("arm")) {
    names = "r0 r1 r2 r3 r4 r5 r6 r7 r8 r9 r10 fp ip sp lr pc";
  } else if (number >= 32) {
    return fmt::format("XMM{}", (number - 32) / 2);
  }
  const std::vector<std::string_view> all = split(names, ' ');
  return std::string(number < all.size() ? all[number] : "unknown");
}

void put_page_size(TextBuffer& out, u64 size) {
  if (size == 0) return out.put(" N/A");
  const char* unit = "BKMG";
  for (; size >= 1024 && unit[1] != '\0'; size /= 1024) ++unit;
  out.format(" {}{}", size, *unit);
}

}  // namespace

Measurements measurements_of(const Plan& plan, const Batch& batch, const RawSample& sample) {
  const perf_event_attr& attr = plan.style_of(sample)->event->attr;
  if (sample.kind == SampleKind::Recorded) return of_record(plan.session.data(), sample.payload, attr);
  if (has_operation(sample.kind)) {
    const Operation operation = operation_of(batch, sample);
    return {.weight = operation.total_latency,
            .data_source = perf_data_source(operation),
            .physical_address = operation.physical_address};
  }
  return sample.kind == SampleKind::Pebs ? of_pebs(batch.words_of(sample), attr) : Measurements{};
}

void put_weights(TextBuffer& out, const Style& style, const Measurements& measured) {
  if (style.has(Field::Weight)) out.decimal(measured.weight, 16);
  if (style.has(Field::InsLat)) out.decimal(measured.instruction_latency, 16);
}

void put_registers(TextBuffer& out, const Plan& plan, const Style& style, const Measurements& measured) {
  const auto put = [&](const SampledRegisters& registers) {
    if (registers.values.empty()) return;
    out.format(" ABI:{} ", registers.abi);
    for (const auto& [number, value] : registers.values) {
      out.format("{:>5}:{:#x} ", register_name(plan.session.data().features().arch, number), value);
    }
  };
  if (style.has(Field::Iregs)) put(measured.at_interrupt);
  if (style.has(Field::Uregs)) put(measured.in_user);
}

void put_pages(TextBuffer& out, const Style& style, const Measurements& measured) {
  if (style.has(Field::PhysAddr)) out.address(measured.physical_address);
  if (style.has(Field::DataPageSize)) put_page_size(out, measured.data_page_size);
  if (style.has(Field::CodePageSize)) put_page_size(out, measured.code_page_size);
}

}  // namespace ptdecode::script

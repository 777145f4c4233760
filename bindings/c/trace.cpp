#include "bindings/c/boundary.h"
#include "ptdecode/raw.h"

using namespace ptdecode;
using namespace ptdecode::c;

namespace {

std::string text(const char* given) { return given != nullptr ? given : ""; }

template <class T>
std::span<const T> array(const T* first, size_t count, const char* name) {
  return {count != 0 ? required(first, name) : first, count};
}

}  // namespace

namespace ptdecode::c {

std::span<const std::byte> buffer(const void* bytes, size_t size) {
  return array(static_cast<const std::byte*>(bytes), size, "bytes");
}

OpenOptions open_options(const ptdecode_open_options* given) {
  const ptdecode_open_options c = read_options(given);
  OpenOptions options{text(c.symfs), {}, text(c.build_id_cache), text(c.vmlinux), text(c.kallsyms)};
  for (const char* folder : array(c.binaries, c.binaries_count, "binaries")) options.binaries.push_back(text(folder));
  options.guests = {text(c.guest_kallsyms), text(c.guest_vmlinux), text(c.guest_mount), c.guest_code != 0};
  if (c.read_code == nullptr) return options;
  options.read_code = [read = c.read_code, context = c.context](const CodeRequest& request, std::span<std::byte> into) {
    const std::string binary(request.binary);
    const std::string build_id(request.build_id);
    return read(context, binary.c_str(), build_id.c_str(), request.offset, into.data(), into.size());
  };
  return options;
}

RawTrace raw_trace(const ptdecode_raw* given) {
  const ptdecode_raw c = read_options(given);
  if (c.protocol > PTDECODE_RAW_ETE) throw std::invalid_argument("the protocol is none of PTDECODE_RAW_*");
  RawTrace raw{
      RawPt{c.family, c.model, c.tsc_hz, c.mtc_period, c.tsc_numerator, c.tsc_denominator, c.cycle_accurate != 0}};
  if (c.protocol != PTDECODE_RAW_PT) {
    const auto protocol = static_cast<RawEtm::Protocol>(c.protocol - PTDECODE_RAW_ETMV3_OR_PTM);
    const auto id = static_cast<uint8_t>(std::min<uint32_t>(c.trace_id, UINT8_MAX));
    raw.source = RawEtm{protocol, c.config, c.idr0, c.idr1, c.idr2, c.idr8, c.devarch, id};
  }
  for (const ptdecode_mapping& mapping : array(c.mappings, c.mappings_count, "mappings")) {
    raw.mappings.push_back({required(mapping.path, "a mapping's path"), mapping.address, mapping.size, mapping.offset});
  }
  return raw;
}

}  // namespace ptdecode::c

namespace {

template <class Open>
ptdecode_trace* opened(ptdecode_error* error, const Open& open) {
  return guarded<ptdecode_trace*>(error, nullptr, [&] { return new ptdecode_trace{open()}; });
}

}  // namespace

const char* ptdecode_version() { return PTDECODE_VERSION; }

ptdecode_trace* ptdecode_open(const char* path, const ptdecode_open_options* options, ptdecode_error* error) {
  return opened(error, [&] { return Trace::open(required(path, "path"), open_options(options)); });
}

ptdecode_trace* ptdecode_open_memory(const void* bytes, size_t size, const ptdecode_open_options* options,
                                     ptdecode_error* error) {
  return opened(error, [&] { return Trace::from_memory(buffer(bytes, size), open_options(options)); });
}

ptdecode_trace* ptdecode_open_raw(const void* bytes, size_t size, const ptdecode_raw* raw,
                                  const ptdecode_open_options* options, ptdecode_error* error) {
  return opened(error, [&] { return Trace::from_raw(buffer(bytes, size), raw_trace(raw), open_options(options)); });
}

void ptdecode_close(ptdecode_trace* trace) { delete trace; }

int ptdecode_warnings(const ptdecode_trace* trace, void (*each)(void* context, const char* line), void* context,
                      ptdecode_error* error) {
  return guarded(error, -1, [&] {
    required(each, "each");
    for (const std::string& line : required(trace, "trace")->trace.warnings()) each(context, line.c_str());
    return 0;
  });
}

int ptdecode_troubles(const ptdecode_trace* trace, void (*each)(void* context, const ptdecode_trouble* trouble),
                      void* context, ptdecode_error* error) {
  static_assert(static_cast<int>(ptdecode::Trouble::Kind::Note) == PTDECODE_TROUBLE_NOTE);
  return guarded(error, -1, [&] {
    required(each, "each");
    for (const ptdecode::Trouble& trouble : required(trace, "trace")->trace.troubles()) {
      const ptdecode_trouble plain{static_cast<uint32_t>(trouble.kind),
                                   trouble.is_loss() ? 1U : 0U,
                                   trouble.cause.c_str(),
                                   trouble.remedy.c_str(),
                                   trouble.binary.c_str(),
                                   trouble.place.c_str()};
      each(context, &plain);
    }
    return 0;
  });
}

int ptdecode_locate(const ptdecode_trace* trace, uint64_t space, uint64_t address, ptdecode_location* location,
                    ptdecode_error* error) {
  return guarded(error, -1, [&] {
    const CodeLocation found = required(trace, "trace")->trace.locate(AddressSpace{space}, address);
    *required(location, "location") = {found.binary.data(), found.link_address, found.symbol.data(),
                                       found.symbol_offset};
    return 0;
  });
}

int ptdecode_lines(const ptdecode_trace* trace, uint64_t space, uint64_t address,
                   void (*each)(void* context, const char* file, uint32_t line, const char* function), void* context,
                   ptdecode_error* error) {
  return guarded(error, -1, [&] {
    required(each, "each");
    for (const SourceLocation& found : required(trace, "trace")->trace.lines(AddressSpace{space}, address)) {
      each(context, found.file.c_str(), found.line, found.function.c_str());
    }
    return 0;
  });
}

#include "output/script/dlfilter.h"

#include <dlfcn.h>
#include <elf.h>
#include <unistd.h>

#include <cstdlib>
#include <optional>
#include <unordered_map>
#include <utility>

#include "output/script/code_text.h"
#include "output/script/dlfilter_abi.h"
#include "output/script/event_text.h"
#include "output/script/measurements.h"

namespace ptdecode::script {
namespace {

/// A bare name is looked for in the current folder, among perf's own plug-ins, and then as any library is.
std::string find_plugin(const std::string& name) {
  if (name.find('/') != std::string::npos) return name;
  std::vector<std::string> folders = {"./", "/usr/lib/perf-core/dlfilters/", "/usr/libexec/perf-core/dlfilters/"};
  if (const char* own = std::getenv("PERF_EXEC_PATH"))
    folders.insert(folders.begin() + 1, own + std::string("/dlfilters/"));
  for (const std::string& folder : folders) {
    if (access((folder + name).c_str(), R_OK) == 0) return folder + name;
  }
  return name;
}

struct Unload {
  void operator()(void* library) const { dlclose(library); }
};

/// Answers a plug-in's questions about the current sample.
class PluginHost {
 public:
  explicit PluginHost(const Plan& plan) : plan_(plan), code_(plan), arguments_(plan.options.dlargs) {
    for (std::string& argument : arguments_) argv_.push_back(argument.data());
    argv_.push_back(nullptr);
  }

  /// Null outside the calls that have a sample.
  void set_sample(const RawSample* sample) { sample_ = sample; }

  static const abi::Services kServices;

 private:
  struct Facts {
    std::vector<u8> build_id;
    bool is_64_bit = true;
  };

  static PluginHost& of(void* context) { return *static_cast<PluginHost*>(context); }

  static const abi::Place* resolve_ip(void* context) noexcept {
    PluginHost& host = of(context);
    if (host.sample_ == nullptr) return nullptr;
    const Task& task = host.sample_->task;
    host.ip_ = host.place(host.sample_->ip);
    if (task.comm == nullptr) host.comm_ = comm_of(task);
    host.ip_.comm = task.comm != nullptr ? task.comm : host.comm_.c_str();
    host.ip_.filtered = !host.plan_.filter.passes(host.code_.symbolizer(), task, host.sample_->ip);
    return &host.ip_;
  }

  static const abi::Place* resolve_addr(void* context) noexcept {
    PluginHost& host = of(context);
    if (host.sample_ == nullptr || !host.plan_.style_of(*host.sample_)->addr_is_code) return nullptr;
    host.addr_ = host.place(host.sample_->addr);
    return &host.addr_;
  }

  static char** arguments(void* context, int* count) noexcept {
    if (count == nullptr) return nullptr;
    *count = static_cast<int>(of(context).arguments_.size());
    return of(context).argv_.data();
  }

  static i32 resolve_address(void* context, u64 address, abi::Place* place) noexcept {
    if (of(context).sample_ == nullptr || place == nullptr) return -1;
    abi::Place found = of(context).place(address);
    found.size = place->size;
    std::memcpy(static_cast<void*>(place), &found, std::min<size_t>(found.size, sizeof found));
    return 0;
  }

  static const u8* instruction(void* context, u32* length) noexcept {
    if (length == nullptr) return nullptr;
    PluginHost& host = of(context);
    const Bytes bytes = host.sample_ != nullptr ? host.code_.instruction(*host.sample_).bytes : Bytes();
    *length = bytes.size();
    return bytes.empty() ? nullptr : bytes.data();
  }

  static const char* source_line(void* context, u32* line) noexcept {
    PluginHost& host = of(context);
    if (host.sample_ == nullptr || line == nullptr) return nullptr;
    const Location location = host.code_.symbolizer().locate(host.sample_->task, host.sample_->ip);
    const auto lines = location.mapping ? location.binary()->lines(location.offset) : std::vector<SourceLine>();
    *line = lines.empty() ? 0 : lines[0].line;
    return lines.empty() ? nullptr : host.terminated(lines[0].file);
  }

  static const perf_event_attr* attr(void* context) noexcept {
    const PluginHost& host = of(context);
    return host.sample_ != nullptr ? &host.plan_.style_of(*host.sample_)->event->attr : nullptr;
  }

  static i32 object_code(void* context, u64 address, void* buffer, u32 size) noexcept {
    PluginHost& host = of(context);
    if (host.sample_ == nullptr) return -1;
    const Bytes code = host.code_.symbolizer().locate(host.sample_->task, address).code();
    if (code.empty()) return -1;
    size = std::min<size_t>({size, code.size(), INT32_MAX});
    std::memcpy(buffer, code.data(), size);
    return static_cast<i32>(size);
  }

  /// Plug-ins keep these pointers, and compare them.
  const char* terminated(std::string_view name) {
    return name.empty() ? nullptr : names_.try_emplace(name.data(), name).first->second.c_str();
  }

  const Facts& facts_of(const Binary& binary) {
    const auto [entry, added] = facts_.try_emplace(&binary);
    if (added) {
      const std::string hex = binary.build_id();
      for (size_t at = 0; at + 1 < hex.size(); at += 2) {
        entry->second.build_id.push_back(std::strtoul(hex.substr(at, 2).c_str(), nullptr, 16));
      }
      const Isa isa = binary.isa().value_or(Isa::X64);
      entry->second.is_64_bit = isa == Isa::X64 || isa == Isa::A64;
    }
    return entry->second;
  }

  abi::Place place(u64 address) {
    const Location& location = code_.symbolizer().resolve(sample_->task, address);
    abi::Place result{.offset = location.offset, .is_kernel = address >= plan_.session.timeline().kernel_start()};
    if (const Binary* binary = location.binary()) {
      const Facts& facts = facts_of(*binary);
      result.dso = binary->name().c_str();
      result.is_64_bit = facts.is_64_bit;
      result.build_id = facts.build_id.data();
      result.build_id_size = facts.build_id.size();
    }
    if (location.symbol) {
      result.symbol = terminated(location.symbol.name);
      result.symbol_offset = location.symbol_offset();
      result.symbol_start = location.symbol.start;
      result.symbol_end = location.symbol.end;
      result.binding = STB_GLOBAL;
    }
    return result;
  }

  const Plan& plan_;
  CodeText code_;
  std::vector<std::string> arguments_;
  std::vector<char*> argv_;
  std::unordered_map<const char*, std::string> names_;
  std::unordered_map<const Binary*, Facts> facts_;
  const RawSample* sample_ = nullptr;
  abi::Place ip_{};
  abi::Place addr_{};
  std::string comm_;
};

const abi::Services PluginHost::kServices = {resolve_ip,  resolve_addr, arguments, resolve_address,
                                             instruction, source_line,  attr,      object_code};

/// `raw` gets the data that the result points to.
abi::Sample export_sample(const Plan& plan, const Batch& batch, const RawSample& sample, std::vector<u8>& raw) {
  const Style& style = *plan.style_of(sample);
  const Event& event = *style.event;
  const Measurements measured = measurements_of(plan, batch, sample);
  raw = raw_data_of(batch, sample, plan.traits);
  const size_t padding = raw.empty() ? 0 : sizeof(u32);
  if (raw.empty()) raw = measured.raw;
  const Bytes data = Bytes(raw).subspan(padding);
  const u16 misc = plan.misc_of(sample);
  u64 id = event.ids.empty() ? 0 : event.ids[0];
  if (sample.kind == SampleKind::Recorded) id = plan.session.data().record(sample.payload).id;
  return {.instruction_latency = measured.instruction_latency,
          .ip = sample.ip,
          .pid = sample.task.pid,
          .tid = sample.task.tid,
          .time = sample.time,
          .addr = sample.addr,
          .id = id,
          .stream_id = id,
          .period = sample.period,
          .weight = measured.weight,
          .transaction = measured.transaction,
          .instructions = sample.ipc_instructions,
          .cycles = sample.ipc_cycles,
          .cpu = sample.cpu,
          .flags = sample.flags,
          .data_source = measured.data_source,
          .physical_address = measured.physical_address,
          .data_page_size = measured.data_page_size,
          .code_page_size = measured.code_page_size,
          .cpu_mode = static_cast<u8>(misc & PERF_RECORD_MISC_CPUMODE_MASK),
          .addr_is_code = style.addr_is_code && (event.attr.sample_type & PERF_SAMPLE_ADDR) != 0,
          .misc = misc,
          .raw_size = static_cast<u32>(data.size()),
          .raw = data.empty() ? nullptr : data.data(),
          .branch_count = sample.branches.size,
          .branches = sample.branches.size != 0 ? batch.branches_of(sample).data() : nullptr,
          .chain_size = sample.chain.size,
          .chain = sample.chain.size != 0 ? batch.chain_of(sample).data() : nullptr,
          .event = event.name.c_str(),
          .machine_pid = sample.task.machine > kBareGuest ? plan.session.timeline().machine_pid(sample.task) : 0,
          .vcpu = sample.task.machine > kBareGuest ? sample.task.vcpu : 0};
}

}  // namespace

struct Dlfilter::Impl {
  explicit Impl(const Plan& plan) : plan(plan), host(plan) {}

  template <class Function>
  Function find(const char* name) const {
    return reinterpret_cast<Function>(dlsym(library.get(), name));
  }

  void check(int result, const char* function) const {
    if (result < 0)
      throw std::runtime_error(fmt::format("{}: {} returned {}", plan.options.dlfilter, function, result));
  }

  int stop() { return stop_function != nullptr ? std::exchange(stop_function, nullptr)(data, &host) : 0; }

  const Plan& plan;
  PluginHost host;
  std::unique_ptr<void, Unload> library;
  abi::FilterEvent early = nullptr;
  abi::FilterEvent late = nullptr;
  abi::Stop stop_function = nullptr;
  void* data = nullptr;
  std::vector<u8> raw;
};

Dlfilter::Dlfilter(const Plan& plan) : impl_(std::make_unique<Impl>(plan)) {
  impl_->library.reset(dlopen(find_plugin(plan.options.dlfilter).c_str(), RTLD_NOW));
  if (!impl_->library) throw std::runtime_error(fmt::format("cannot load the dlfilter: {}", dlerror()));
  if (auto* services = impl_->find<abi::Services*>("perf_dlfilter_fns")) *services = PluginHost::kServices;
  impl_->early = impl_->find<abi::FilterEvent>("filter_event_early");
  impl_->late = impl_->find<abi::FilterEvent>("filter_event");
  if (const auto start = impl_->find<abi::Start>("start")) impl_->check(start(&impl_->data, &impl_->host), "start");
  impl_->stop_function = impl_->find<abi::Stop>("stop");
}

Dlfilter::~Dlfilter() { impl_->stop(); }

void Dlfilter::finish() { impl_->check(impl_->stop(), "stop"); }

bool Dlfilter::keeps(const Batch& batch, const RawSample& sample, bool early) {
  const abi::FilterEvent filter = early ? impl_->early : impl_->late;
  if (filter == nullptr) return true;
  const abi::Sample exported = export_sample(impl_->plan, batch, sample, impl_->raw);
  impl_->host.set_sample(&sample);
  const int result = filter(impl_->data, &exported, &impl_->host);
  impl_->host.set_sample(nullptr);
  impl_->check(result, early ? "filter_event_early" : "filter_event");
  return result == 0;
}

}  // namespace ptdecode::script

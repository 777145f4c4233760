#include "tests/sim/machine/loader.h"

#include <algorithm>
#include <utility>

namespace ptdecode::sim {
namespace {

// Where Linux puts things: at these addresses plus a random number of pages.
struct Layout {
  uint64_t program, libraries, vdso, random_pages;
};

Layout layout_of(Isa isa) {
  switch (isa) {
    case Isa::X64: return {0x555555554000, 0x7f0000000000, 0x7ffc00000000, 0x3f0000};
    case Isa::X86: return {0x56555000, 0xf7e00000, 0xf7f00000, 0xf0};
    case Isa::A64: return {0xaaaaaaab0000, 0xffff80000000, 0xffffc0000000, 0x30000};
    default: return {0x400000, 0xf7000000, 0xf7800000, 0x700};
  }
}

}  // namespace

void Loader::start() {
  const Settings& settings = world_.settings;
  CaptureReader& capture = task_.capture;
  const uint64_t code_address = capture.take();
  Image& program = world_.images.load(capture.take_string());
  const std::string root = capture.take_string();
  if (world_.recorder.command.empty()) world_.recorder.command = program.name();

  task_.user_stack.reset();
  task_.truth->comm = fs::path(program.name()).filename().string().substr(0, 15);
  const Context context = cpu_.context();
  if (settings.attach) {
    world_.recorder.existing_process(process_.pid, task_.truth->comm);
  } else {
    world_.recorder.comm(&context, process_.pid, task_.tid, task_.truth->comm, true);
  }

  const Layout layout = layout_of(program.isa);
  Random random(settings.same_layout ? settings.seed : world_.random.next());
  const auto near = [&](uint64_t base) { return base + random.below(layout.random_pages) * kPageSize; };
  process_.maps.clear();
  process_.unloaded = {};
  process_.lowest_library = near(layout.libraries);
  const uint64_t bias = near(layout.program);
  map(program, code_address - program.code_address, program.position_independent ? bias : 0);
  if (world_.filters.empty()) set_filters(process_.maps.front());
  if (!program.interpreter.empty() && capture.at_block()) {
    Image& interpreter = world_.images.load(root + program.interpreter);
    map_library(interpreter, capture.value() - interpreter.entry);
  }
  if (!settings.own_vdso) world_.recorder.mmap(cpu_.context(), near(layout.vdso), 2 * kPageSize, 0, "[vdso]");
}

// QEMU cannot follow an execve(), so a separate capture of the program takes over.
void Loader::exec() {
  task_.capture.take();
  const std::string program = task_.capture.take_string();
  for (const std::string& directory : world_.settings.exec) {
    CaptureReader candidate(directory);
    candidate.take();
    if (!fs::equivalent(candidate.take_string(), program)) continue;
    task_.capture = CaptureReader(directory);
    return start();
  }
  fail("no exec= capture of {}", program);
}

void Loader::mmap() {
  const uint64_t address = task_.capture.take();
  const fs::path path = task_.capture.take_string();
  Image& image = world_.images.load(path, world_.settings.own_vdso && path.filename() == "vdso.so" ? "[vdso]" : "");
  map_library(image, address - image.map_start());
}

void Loader::munmap() {
  const uint64_t address = task_.capture.take();
  const uint64_t size = task_.capture.take();
  const auto gone = std::ranges::find_if(
      process_.maps, [&](const Mapping& map) { return map.captured_bias + map.image->map_start() - address < size; });
  if (gone == process_.maps.end()) return;
  process_.unloaded = *gone;
  process_.maps.erase(gone);
}

// All of a process's generated code must lie in one page.
void Loader::jit() {
  const uint64_t captured = task_.capture.take();
  const Bytes code = Bytes().chars(task_.capture.take_string());
  const std::string name = task_.capture.take_string();
  if (!process_.jit) {
    const uint64_t page = process_.lowest_library -= 2 * kPageSize;
    process_.jit.emplace(cpu_.context());
    process_.jit_bias = page - (captured & ~(kPageSize - 1));
    world_.recorder.mmap(cpu_.context(), page + kPageSize, kPageSize, 0, process_.jit->path());
    world_.recorder.mmap(cpu_.context(), page, kPageSize, 0, "//anon");
    cpu_.settle();
  }
  const uint64_t address = captured + process_.jit_bias;
  process_.jit->code_load(cpu_.context(), address, code, name);
  process_.jit->write(world_.settings.symfs);
  Image& image = world_.images.generate({name, "[jit]", address, code.size()}, code);
  process_.maps.insert(process_.maps.begin(), {&image, -process_.jit_bias, 0});
}

void Loader::map(Image& image, uint64_t captured_bias, uint64_t bias) {
  process_.maps.insert(process_.maps.begin(), {&image, captured_bias, bias});
  cpu_.spend_ns(500, 3000);
  world_.recorder.mmap(cpu_.context(), bias + image.map_start(), image.map_size(), image.map_offset(), image.name());
}

void Loader::map_library(Image& image, uint64_t captured_bias) {
  const Mapping gap = std::exchange(process_.unloaded, {});
  if (gap.image != nullptr && image.span <= gap.image->span) return map(image, captured_bias, gap.bias);
  process_.lowest_library -= image.span + kPageSize * world_.random.below(3);
  map(image, captured_bias, process_.lowest_library);
}

void Loader::set_filters(const Mapping& program) {
  const Image& image = *program.image;
  std::string& text = world_.recorder.filter;
  for (const std::string& name : world_.settings.filter) {
    const Function& function = image.function_named(name);
    world_.filters.emplace_back(function.address + program.bias, function.size);
    text += fmt::format("{}filter {:#x}/{:#x}@{}", text.empty() ? "" : ",",
                        function.address - image.code_address + image.code_offset, function.size, image.name());
  }
}

}  // namespace ptdecode::sim

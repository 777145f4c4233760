#include "ptdecode/trace.h"

#include <stdexcept>

#include "session/bundle/bundle.h"
#include "session/raw_recording.h"
#include "session/rethrow.h"
#include "session/session.h"

namespace ptdecode {
namespace {

/// A session that keeps what it reads from alive.
template <class Owned, class Open>
std::shared_ptr<Session> open_owning(Owned owned, const Open& open, const SearchPaths& paths) {
  struct Owner {
    Owner(Owned moved, const Open& open, const SearchPaths& paths)
        : owned(std::move(moved)), session(open(owned), paths) {}

    Owned owned;
    Session session;
  };
  const auto owner = std::make_shared<Owner>(std::move(owned), open, paths);
  return {owner, &owner->session};
}

/// Binaries are opened on first use, so the unpacked files must last as long as the session.
std::shared_ptr<Session> open_bundled(std::unique_ptr<Bundle> bundle, const std::string& path,
                                      const OpenOptions& options) {
  const SearchPaths paths = bundle->search_paths(options);
  const std::string folder = bundle->folder() + "/";
  try {
    const auto open = [&](const auto& /*bundle*/) { return PerfData::open(paths.recording); };
    return open_owning(std::move(bundle), open, paths);
  } catch (const std::runtime_error& error) {
    const std::string line = error.what();
    rethrow_with(path + ": " + line.substr(line.starts_with(folder) ? folder.size() : 0));
  }
}

SearchPaths search_paths(const OpenOptions& options, const std::string& path = "") {
  return {options.symfs, options.binaries,  options.build_id_cache, options.vmlinux, options.kallsyms,
          path,          options.read_code, options.guests};
}

const Mapping* find_mapping(const Session& session, AddressSpace space, u64 address) {
  const auto id = static_cast<SpaceId>(space);
  return session.timeline().has_space(id) ? session.timeline().find(id, address) : nullptr;
}

}  // namespace

Trace Trace::open(const std::string& path, const OpenOptions& options) {
  if (auto bundle = Bundle::open(path)) return Trace(open_bundled(std::move(bundle), path, options));
  return Trace(std::make_shared<Session>(PerfData::open(path), search_paths(options, path)));
}

Trace Trace::from_memory(std::span<const std::byte> contents, const OpenOptions& options) {
  return Trace(std::make_shared<Session>(PerfData::from_memory(bytes_of(contents)), search_paths(options)));
}

Trace Trace::from_raw(std::span<const std::byte> bytes, const RawTrace& raw, const OpenOptions& options) {
  const auto open = [](const std::string& file) { return PerfData::from_memory(bytes_of(file)); };
  return Trace(open_owning(wrap_raw_trace(bytes_of(bytes), raw), open, search_paths(options)));
}

CodeLocation Trace::locate(AddressSpace space, std::uint64_t address) const {
  const Mapping* mapping = find_mapping(*session_, space, address);
  if (mapping == nullptr) return {};
  const Binary& binary = binary_of(*mapping);
  const u64 offset = mapping->offset_of(address);
  const Symbol symbol = binary.symbol(offset);
  if (!symbol) return {binary.name(), binary.link_address(offset)};
  return {binary.name(), binary.link_address(offset), symbol.name, offset - symbol.start};
}

std::vector<SourceLocation> Trace::lines(AddressSpace space, std::uint64_t address) const {
  const Mapping* mapping = find_mapping(*session_, space, address);
  if (mapping == nullptr) return {};
  std::vector<SourceLocation> found;
  for (const SourceLine& line : binary_of(*mapping).lines(mapping->offset_of(address))) {
    found.push_back({std::string(line.file), line.line, std::string(line.function)});
  }
  return found;
}

std::span<const std::byte> Trace::code(AddressSpace space, std::uint64_t address) const {
  const Mapping* mapping = find_mapping(*session_, space, address);
  return std::as_bytes(mapping != nullptr ? mapping->bytes(mapping->offset_of(address)) : Bytes{});
}

std::vector<Trouble> Trace::troubles() const { return session_->troubles(); }
std::vector<std::string> Trace::warnings() const { return session_->warnings(); }

Session& session_of(const Trace& trace) { return *trace.session_; }

}  // namespace ptdecode

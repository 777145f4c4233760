// The kernel's half of every address space: its image, modules and generated code, as they were patched over time.
#pragma once

#include <map>
#include <set>

#include "session/perfdata/perf_data.h"
#include "session/sideband/history.h"
#include "session/sideband/mapping_trees.h"

namespace ptdecode {

/// Changes must come in order of their moments.
class KernelSpace {
 public:
  /// `pokes` numbers this kernel's TEXT_POKE records.
  KernelSpace(const PerfData& data, std::span<const size_t> pokes, Binaries& binaries, MappingTrees& trees);

  void map(std::string_view path, Bytes build_id, Mapping recorded, Moment moment);
  void apply_ksymbol(const Record& record, Moment moment);
  void apply_text_poke(const Record& record, Moment moment);

  const History<MappingTrees::Tree>& history() const { return history_; }
  bool has_image() const { return image_start_.has_value(); }
  u64 start() const { return start_; }

 private:
  struct Poke {
    u64 address = 0;
    Bytes old_bytes;
    Bytes new_bytes;  ///< empty if the record changes nothing
  };

  static Poke parse_poke(const Record& record);
  void insert(const Mapping& mapping, Moment moment);
  void insert_in_kernel_half(Mapping mapping, Moment moment);
  void patch(u64 address, Bytes bytes, Moment moment);

  Binaries& binaries_;
  MappingTrees& trees_;
  History<MappingTrees::Tree> history_;
  u64 start_ = u64{1} << 63;
  std::optional<u64> image_start_;

  /// The edges of all pages that will ever be poked. Mappings are cut there from the start, so a poke replaces a whole
  /// small mapping, and blocks decoded in the others stay valid.
  std::set<u64> cuts_;
  std::vector<Poke> first_pokes_;  ///< of each address, in order of time
  std::map<u64, u64> ksymbol_ends_;
};

}  // namespace ptdecode

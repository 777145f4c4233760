#include "analysis/cut/used_binaries.h"

#include <utility>

#include "session/pipeline/flow_cursor.h"

namespace ptdecode {
namespace {

class BinaryCollector {
 public:
  explicit BinaryCollector(Session& session) : session_(session), blocks_(session.blocks().blocks()) {}

  void take(const Step& step) {
    if (step.kind == Step::Kind::Record) return take_sample(step.record);
    const Layout& layout = *step.stretch.layout;
    if (step.kind == Step::Kind::Mark) {
      for (const u64 address : {step.mark->at, step.mark->ip, step.mark->addr}) add(layout.task(), address);
      return;
    }
    ImageId previous = 0;
    for (const Edge edge : std::span(step.stretch.begin, step.stretch.end)) {
      const ImageId image = blocks_[edge].image;
      if (std::exchange(previous, image) != image) add(layout[image].mapping);
    }
  }

  const std::set<const Binary*>& binaries() const { return binaries_; }

 private:
  void take_sample(size_t number) {
    const Record record = session_.data().record(number);
    const SampleFields fields = session_.data().sample_fields(record);
    const Task task = session_.timeline().task_of(record, record.pid, record.tid, number);
    add(task, fields.ip);
    // Their other words, which are markers and flags, are no mapped addresses.
    for (const Bytes words : {fields.call_chain, fields.branch_stack}) {
      for (ByteReader reader(words); reader.left() >= sizeof(u64);) add(task, reader.read<u64>());
    }
  }

  void add(const Task& task, u64 address) { add(session_.timeline().find(task.space, address)); }

  void add(const Mapping* mapping) {
    if (mapping != nullptr) binaries_.insert(&binary_of(*mapping).original());
  }

  Session& session_;
  Blocks blocks_;
  std::set<const Binary*> binaries_;
};

}  // namespace

std::set<const Binary*> used_binaries(Session& session, const DecodeOptions& decode) {
  FlowCursor cursor(session, {.decode = {.jobs = decode.jobs, .cancel = decode.cancel, .progress = decode.progress},
                              .record_types = u64{1} << PERF_RECORD_SAMPLE});
  BinaryCollector collector(session);
  while (const Step* step = cursor.next()) collector.take(*step);
  return collector.binaries();
}

}  // namespace ptdecode

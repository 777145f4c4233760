// What one run of `script` prints, worked out once from the options and the recording.
#pragma once

#include "analysis/common/event_list.h"
#include "analysis/common/sample_filter.h"
#include "output/script/fields.h"
#include "output/script/text_buffer.h"
#include "ptdecode/script.h"

namespace ptdecode::script {

/// How the samples of one event are printed.
struct Style {
  const Event* event = nullptr;
  u32 index = 0;
  Fields fields;
  bool is_branch = false;     ///< `ip => addr`
  bool shows_target = false;  ///< of a branch
  bool addr_is_code = false;  ///< it gets a symbol
  bool shows_chain = false;
  TextBuffer label;  ///< the `event` field

  /// For an event of sampled operations with no fields but the default ones: the first style that differs from this one
  /// only by its label. An operation's samples can then share the rest of their text.
  std::optional<u32> plain_like;

  bool has(Fields any) const { return fields.has(any); }
};

/// Immutable and thread-safe.
struct Plan {
  /// Throws as `write_script` does. Both arguments must outlive the plan.
  Plan(Session& session, const ScriptOptions& options);

  /// Null for errors and sideband.
  const Style* style_of(const RawSample& sample) const {
    const i32 index = events.index_of(sample);
    return index >= 0 ? &styles[index] : nullptr;
  }

  /// There must be branch samples.
  const Style& branch_style() const { return styles[events.index_of(SampleKind::Branch)]; }

  bool is_json() const { return options.format == ScriptOptions::Format::JsonLines; }

  /// PERF_RECORD_MISC_*, as perf sets them.
  u16 misc_of(const RawSample& sample) const;

  Session& session;
  const ScriptOptions& options;
  Itrace itrace;
  TraceTraits traits;
  EventList events;
  SampleFilter filter;
  CodeMatcher graph_functions;
  CodeMatcher stop_bt;
  std::vector<Style> styles;  ///< by event
  Fields all_fields;
  size_t most_frames;
};

}  // namespace ptdecode::script

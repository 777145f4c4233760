#include "analysis/cursor/history.h"

#include <algorithm>
#include <utility>

#include "analysis/cursor/loop_folder.h"

namespace ptdecode {
namespace {

constexpr u64 kLongestWholeTrace = 2 << 20;   // in bytes; it is quick to decode, and then has whole stacks
constexpr u64 kHistoryTailBytes = 256 << 10;  // some millions of instructions
constexpr u64 kMostBlocksBack = 50'000;       // in search of a loop's start
constexpr unsigned kRowsOfAllThreads = 44;
constexpr unsigned kLeastRows = 6;

/// Goes back from a place, and folds the lines that it passes. So all sequences here are the newest first.
class LineWalk {
 public:
  LineWalk(const Session& session, Cursor& cursor, ThreadHistory& history)
      : session_(session), cursor_(cursor), history_(history), kernel_start_(session.timeline().kernel_start()) {}

  /// The cursor must be at the stop.
  void run(unsigned rows) {
    // To one who looks back from user space, system calls and interrupts are noise.
    const bool shows_kernel = cursor_.place().address >= kernel_start_;
    u64 later = 0;  // where the next block that counts starts
    bool gap = false;
    bool more = true;
    u64 blocks = 0;
    // What is pushed later can still fold the last items.
    const auto has_enough = [&] { return folder_.items().size() > rows + 2 * LoopFolder::kLongestBody; };
    for (; more && blocks < kMostBlocksBack && !has_enough(); ++blocks) {
      const CursorPlace& place = cursor_.place();
      gap |= later != 0 && (place.events & CursorPlace::kGap) != 0;
      if (shows_kernel || place.address < kernel_start_) {
        if (std::exchange(gap, false)) {
          push({HistoryRow::Kind::Gap});
        } else if (later != 0) {
          note_departure(place, later, shows_kernel);
        }
        if ((place.events & CursorPlace::kUnmatchedReturn) != 0 && place.address == last_address(place.block))
          note_return(place);
        push_lines(place);
        later = place.block.address;
      }
      if (place.address != place.block.address) cursor_.back(Stride::Block);
      more = cursor_.back();
    }
    const bool at_start = !more && history_.stop.thread.whole;
    ends_in_doubt_ = !at_start && !has_enough();
    rows_left_ = rows;
    history_.from_start = add_rows(folder_.items(), 0) && at_start;
    std::ranges::reverse(history_.rows);
  }

 private:
  void note_departure(const CursorPlace& place, u64 later, bool shows_kernel) {
    if ((place.events & CursorPlace::kUntraced) != 0) return push({HistoryRow::Kind::Untraced});
    const bool calls_kernel = is_system_call(place.block);
    const u64 expected = calls_kernel ? place.block.address + place.block.size : place.next;
    const bool restarts = calls_kernel && later == last_address(place.block);
    if (!shows_kernel && expected != 0 && later != expected && !restarts) push({HistoryRow::Kind::Diverted});
  }

  void note_return(const CursorPlace& place) {
    const NamedCode target = name_code(session_, place.space, place.next).back();
    push({HistoryRow::Kind::UnmatchedReturn, target});
    if (history_.unmatched_return) return;
    const std::vector<CursorFrame> frames = cursor_.stack();
    const NamedCode call =
        frames.size() > 1 ? name_code(session_, place.space, frames[1].address - 1).front() : NamedCode{};
    history_.unmatched_return = {name_stack(session_, cursor_), call, target, history_.stop.position - place.position};
  }

  /// Those of the block up to the place. A line counts again if it was left, or if the same branch in it runs again.
  void push_lines(const CursorPlace& place) {
    const std::vector<u32>& lines = lines_of(place);
    const bool loops = std::ranges::count(branches_, place.address) != 0;
    if (loops && !lines.empty() && rows_[lines.front()].code.line != 0) last_id_.reset();
    for (size_t index = 0; index < lines.size(); ++index) {
      if (last_id_ != lines[index]) push_id(lines[index]);
      if (index == 0 && rows_[lines[0]].code.line != 0) branches_.push_back(place.address);
    }
  }

  const std::vector<u32>& lines_of(const CursorPlace& place) {
    const BasicBlock& block = place.block;
    const u64 starts = block.starts & ((u64{2} << (place.address - block.address)) - 1);
    const auto [known, added] = lines_of_blocks_.try_emplace({place.space, block.address, starts});
    for (u64 rest = added ? starts : 0; rest != 0; rest ^= std::bit_floor(rest)) {
      NamedCode code = name_code(session_, place.space, block.address + std::bit_width(rest) - 1).front();
      // The nameless functions of another library, such as the loader, are not worth a row each.
      const bool is_nameless = code.line == 0 && code.function.starts_with(std::string(code.binary) + "+0x");
      if (is_nameless && code.binary != history_.stack.front().binary) code.function = {};
      if (!code.stub && (code.line != 0 || code.file.empty()))
        known->second.push_back(id_of({HistoryRow::Kind::Line, code}));
    }
    return known->second;
  }

  void push(const HistoryRow& row) { push_id(id_of(row)); }

  void push_id(u32 id) {
    folder_.push(last_id_.emplace(id));
    branches_.clear();
  }

  u32 id_of(const HistoryRow& row) {
    const NamedCode& code = row.code;
    const auto [known, added] =
        ids_.try_emplace({row.kind, code.binary, code.function, code.file, code.line}, rows_.size());
    if (added) rows_.push_back(row);
    return known->second;
  }

  /// Returns whether all fitted.
  bool add_rows(const LoopFolder::Items& items, unsigned depth) {
    for (size_t index = 0; index < items.size(); ++index) {
      const LoopFolder::Item& item = items[index];
      const LoopFolder::Items body = item.is_loop() ? folder_.body(item) : LoopFolder::Items{item};
      const bool is_one_row = body.size() == 1 && !body[0].is_loop();
      if (rows_left_ < (is_one_row ? 1U : 2U)) return false;
      --rows_left_;
      HistoryRow row = is_one_row ? rows_[body[0].id] : HistoryRow{HistoryRow::Kind::Loop};
      row.count = item.count;
      row.depth = depth;
      row.at_least = ends_in_doubt_ && depth == 0 && item.is_loop() && items.size() - index <= body.size() + 1;
      row.shortened = !is_one_row && !add_rows(body, depth + 1);
      history_.rows.push_back(row);
      if (row.shortened || row.at_least) return false;
    }
    return true;
  }

  using RowKey = std::tuple<HistoryRow::Kind, std::string_view, std::string_view, std::string_view, u32>;

  const Session& session_;
  Cursor& cursor_;
  ThreadHistory& history_;
  u64 kernel_start_;
  LoopFolder folder_;  ///< of indexes into `rows_`
  std::vector<HistoryRow> rows_;
  std::map<RowKey, u32> ids_;
  std::map<std::tuple<AddressSpace, u64, u64>, std::vector<u32>> lines_of_blocks_;
  std::optional<u32> last_id_;
  std::vector<u64> branches_;  ///< the ends of the blocks in that line, since it was pushed
  unsigned rows_left_ = 0;
  bool ends_in_doubt_ = false;  ///< the oldest loop may have had more rounds
};

/// The cursor must be at the stop.
ThreadHistory look_back(const Session& session, Cursor& cursor, const ThreadStop& stop, unsigned rows) {
  const CursorPlace place = cursor.place();
  ThreadHistory history{.stop = stop, .space = place.space, .in_system_call = is_system_call(place.block)};
  history.stop.time = place.time;
  const bool leads_on = place.next != 0 && place.address == last_address(place.block) && !is_system_call(place.block);
  const NamedCode next = leads_on ? name_code(session, place.space, place.next).front() : NamedCode{};
  if (leads_on && next.binary.empty()) history.unmapped_target = place.next;
  const bool interrupted =
      stop.thread.end == CursorThread::End::Interrupted || stop.thread.end == CursorThread::End::WithProcess;
  if (stop.at_end && interrupted && !next.binary.empty()) history.next = next;
  const bool in_same_frame = history.next && !place.block.taken;
  history.stack = name_stack(session, cursor, in_same_frame ? place.next : 0);
  LineWalk(session, cursor, history).run(rows);
  return history;
}

}  // namespace

TraceHistory find_history(const Trace& trace, const HistoryOptions& options) {
  Session& session = session_of(trace);
  u64 bytes = 0;
  for (const AuxBuffer& buffer : session.data().aux_buffers()) bytes += buffer.size;
  // A call's extent counts from the start of its thread.
  const bool whole = options.whole || options.decode.call || bytes <= kLongestWholeTrace;
  CursorOptions range{options.decode, whole ? 0 : kHistoryTailBytes, options.filter.tids,
                      options.time.value_or(kNever)};
  range.rough_times = !whole && !options.time && session.traits({}).cycle_accurate;
  Cursor cursor(trace, range);
  std::vector<ThreadStop> stops = find_stops(session, cursor, options.decode, options.filter, options.time);

  TraceHistory history{.rough_times = range.rough_times};
  if (options.threads != 0 && stops.size() > options.threads) {
    history.others.assign(stops.begin() + options.threads, stops.end());
    stops.resize(options.threads);
  }
  const auto is_cut = [](const ThreadStop& stop) { return !stop.thread.whole; };
  if (stops.size() < cursor.threads().size() && std::ranges::any_of(stops, is_cut)) {
    // The tail was shared among more threads than are shown.
    range.tids.clear();
    for (const ThreadStop& stop : stops) range.tids.push_back(stop.thread.tid);
    cursor = Cursor(trace, range);
    const std::vector<ThreadStop> longer =
        find_stops(session, cursor, options.decode, {.tids = range.tids}, options.time);
    for (ThreadStop& stop : stops) {
      const auto same =
          std::ranges::find(longer, stop.thread.id, [](const ThreadStop& other) { return other.thread.id; });
      const CursorThread::End end = stop.thread.end;  // which the other threads of its process may have told
      if (same != longer.end()) stop = *same;
      stop.thread.end = end;
    }
  }

  const size_t killed = std::ranges::count_if(stops, &ThreadStop::is_killed);
  for (const ThreadStop& stop : stops) {
    // Beside a thread that was killed, the others matter less.
    const size_t share = killed == 0 ? kRowsOfAllThreads / stops.size()
                         : stop.is_killed()
                             ? (kRowsOfAllThreads - kLeastRows * std::min<size_t>(stops.size() - killed, 3)) / killed
                             : 0;
    const unsigned rows = options.lines != 0 ? options.lines : std::max<unsigned>(share, kLeastRows);
    if (cursor.seek(stop.thread.id, stop.position)) history.threads.push_back(look_back(session, cursor, stop, rows));
  }
  return history;
}

}  // namespace ptdecode

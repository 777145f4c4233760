#include "analysis/report/table.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "session/phrases.h"

namespace ptdecode::report {
namespace {

constexpr CellId kNoCell = ~CellId{0};
constexpr const char* kUnknown = "[unknown]";
constexpr Key kFrameKey{.field = Field::Symbol, .side = Side::Own};

bool describes_thread(Field field) {
  return field == Field::Comm || field == Field::Thread || field == Field::Process || field == Field::Cpu;
}

Cell who_cell(Field field, const Who& who, const ThreadNamer& name_of) {
  if (field == Field::Comm) return {who.comm != nullptr ? who.comm : fmt::format(":{}", who.tid)};
  const i32 id = field == Field::Thread ? who.tid : field == Field::Process ? who.pid : who.cpu;
  return {field == Field::Cpu ? "" : name_of(id), static_cast<u64>(id)};
}

Cell symbol_cell(const Plan& plan, Side side, const Place& place) {
  const char level = plan.branches && place.binary == nullptr ? 'H' : (place.guest ? "ug" : ".k")[place.kernel ? 1 : 0];
  if (place.symbol) {
    // A function and its inlined copies share a row.
    const Symbol symbol = plan.inlines ? Symbol{0, 0, place.symbol.name} : place.symbol;
    // As in perf, the ends of branches do not tell two builds of a program apart.
    return {std::string(symbol.name), symbol.start, symbol.end, side == Side::Own ? place.binary->short_name() : "",
            level};
  }
  return {"", place.named_by_address ? place.address : place.offset, plan.branches ? place.address : 0, {}, level};
}

std::string source_line(const Plan& plan, const Place& place) {
  if (place.binary == nullptr) return "??:0";
  const std::vector<SourceLine> lines = place.binary->lines(place.offset);
  if (!lines.empty() && !lines[0].file.empty()) {
    const std::string_view file = lines[0].file;
    return fmt::format("{}:{}", plan.layout.full_source_path ? file : file_name_of(file), lines[0].line);
  }
  if (place.symbol) return fmt::format("{}+{}", place.symbol.name, place.offset - place.symbol.start);
  return fmt::format("{}[{:x}]", place.binary->short_name(), place.binary->link_address(place.offset));
}

Cell place_cell(const Plan& plan, const Key& key, const Place& place) {
  switch (key.field) {
    case Field::Dso: return {place.binary != nullptr ? place.binary->short_name() : kUnknown};
    case Field::Symbol: return symbol_cell(plan, key.side, place);
    case Field::Srcline: return {source_line(plan, place)};
    case Field::Cycles: return {.number = place.address >> 4};
    case Field::Mispredict: return {(place.address & 2) != 0 ? "N" : (place.address & 1) != 0 ? "Y" : "N/A"};
    case Field::DataAddress:
    case Field::DataLine:
    case Field::DataPage: return {.number = DataPlace::unpack(place).address & data_mask_of(key.field)};
    case Field::Source: return {std::string(name_of(DataPlace::unpack(place).source))};
    case Field::OperationKind: return {std::string(name_of(DataPlace::unpack(place).kind))};
    default: return {.number = place.address};
  }
}

/// perf's order for rows of equal weight.
bool cell_precedes(const Key& key, const Cell& a, const Cell& b) {
  if (key.field == Field::Thread || key.field == Field::Process) return a.number < b.number;
  if (a.name.empty() != b.name.empty()) return b.name.empty();
  if (key.field == Field::Dso && key.side != Side::Own) {
    return (a.name == kUnknown) != (b.name == kUnknown) ? a.name == kUnknown : b < a;
  }
  if (key.field == Field::Symbol && key.side != Side::Own && a.extent != b.extent) return a.extent < b.extent;
  return a < b;
}

}  // namespace

std::span<const Row> Table::shown_rows(const Plan& plan) const {
  const auto reaches = [&](const Row& row) { return percent(row.total.period) >= plan.layout.percent_limit; };
  return {rows.begin(), std::partition_point(rows.begin(), rows.end(), reaches)};
}

std::string Table::symbol_name(CellId cell) const {
  const Cell& symbol = cells[cell];
  return !symbol.name.empty() ? symbol.name : symbol.number != 0 ? fmt::format("{:#x}", symbol.number) : "0";
}

u64 TableBuilder::RowKey::hash() const {
  u64 hash = 0;
  for (const CellId cell : cells) hash = mix(hash, cell);
  return hash;
}

TableBuilder::Added TableBuilder::add(const Tally& tally, u32 event, const ThreadNamer& name_of) {
  source_ = {&tally, &name_of};
  source_.who_cells.assign(size_t{tally.whos().size()} * plan_.keys.size(), kNoCell);
  source_.place_cells.assign(size_t{tally.places().size()} * (plan_.keys.size() + 1), kNoCell);
  tally.for_each([&](u32 who, std::span<const u32> places, const Count& count, const OperationFigures* figures) {
    if (tally.whos()[who].event != event) return;
    table_.count += count;
    source_.added.samples += count.samples;
    if (!tally.whos()[who].shown) return;
    if (plan_.branches) return credit(row_of(who, places), count, true);
    if (figures != nullptr) return add_operations(who, places, count, *figures);
    add_sample(who, places.front(), places.subspan(1), count);
  });
  return std::exchange(source_, {}).added;
}

Table TableBuilder::finish() {
  std::sort(table_.rows.begin(), table_.rows.end(), [this](const Row& a, const Row& b) { return precedes(a, b); });
  return std::move(table_);
}

void TableBuilder::add_sample(u32 who, u32 self, std::span<const u32> chain, const Count& count) {
  std::vector<u32> frames(chain.begin(), chain.end());
  if (plan_.callers_first) std::reverse(frames.begin(), frames.end());
  const bool graphed = plan_.has_graphs() && !frames.empty();
  if (graphed) {
    CountedChain& stack = table_.stacks.emplace_back(CountedChain{.count = count});
    for (const u32 frame : frames) stack.frames.push_back(place_cell_id(frame, plan_.keys.size(), kFrameKey));
  }

  ++paths_;
  const auto visit = [&](u32 place, u32 first, bool is_self) {
    if (!source_.tally->places()[place].shown) return;
    const u32 index = row_of(who, {&place, 1});
    if (last_path_[index] == paths_) return;  // recursion counts once
    last_path_[index] = paths_;
    credit(index, count, is_self);
    if (!graphed) return;
    Row& row = table_.rows[index];
    row.tails.push_back({static_cast<u32>(table_.stacks.size() - 1), first});
    row.depth = std::max(row.depth, frames.size() - first);
  };
  visit(self, 0, true);
  for (u32 i = 0; plan_.children && i < frames.size(); ++i) visit(frames[i], i, false);
}

void TableBuilder::add_operations(u32 who, std::span<const u32> places, const Count& count,
                                  const OperationFigures& figures) {
  if (!source_.tally->places()[places.front()].shown) return;
  const u32 index = row_of(who, places);
  credit(index, count, true);
  std::shared_ptr<OperationFigures>& sum = table_.rows[index].figures;
  if (!sum) sum = std::make_shared<OperationFigures>();
  *sum += figures;
}

void TableBuilder::credit(u32 index, const Count& count, bool is_self) {
  if (is_self) table_.rows[index].self += count;
  table_.rows[index].total += count;
  source_.added.shown = true;
}

/// `places` is one place, or the path of a branch or an operation.
u32 TableBuilder::row_of(u32 who, std::span<const u32> places) {
  key_.cells.clear();
  for (size_t column = 0; column < plan_.keys.size(); ++column) key_.cells.push_back(cell_of(column, who, places));
  const u32 index = row_numbers_(key_);
  if (index == table_.rows.size()) {
    table_.rows.push_back({key_.cells});
    last_path_.push_back(0);
  }
  return index;
}

CellId TableBuilder::cell_of(size_t column, u32 who, std::span<const u32> places) {
  const Key& key = plan_.keys[column];
  if (describes_thread(key.field)) {
    CellId& cell = source_.who_cells[who * plan_.keys.size() + column];
    if (cell == kNoCell) cell = table_.cells(who_cell(key.field, source_.tally->whos()[who], *source_.name_of));
    return cell;
  }
  const bool of_flags = key.field == Field::Cycles || key.field == Field::Mispredict;
  const size_t step = of_flags ? 2 : (plan_.branches && key.side != Side::From) || is_of_operation(key.field) ? 1 : 0;
  return step < places.size() ? place_cell_id(places[step], column, key) : table_.cells(place_cell(plan_, key, {}));
}

/// The column after the last key's is that of frames.
CellId TableBuilder::place_cell_id(u32 place, size_t column, const Key& key) {
  CellId& cell = source_.place_cells[place * (plan_.keys.size() + 1) + column];
  if (cell == kNoCell) cell = table_.cells(place_cell(plan_, key, source_.tally->places()[place]));
  return cell;
}

bool TableBuilder::precedes(const Row& a, const Row& b) const {
  if (a.total.period != b.total.period) return a.total.period > b.total.period;
  if (plan_.children && a.depth != b.depth) return (a.depth > b.depth) == plan_.callers_first;  // callers go first
  if (a.self.period != b.self.period) return a.self.period > b.self.period;
  const auto [left, right] = std::mismatch(a.cells.begin(), a.cells.end(), b.cells.begin());
  if (left == a.cells.end()) return false;
  return cell_precedes(plan_.keys[left - a.cells.begin()], table_.cells[*left], table_.cells[*right]);
}

}  // namespace ptdecode::report

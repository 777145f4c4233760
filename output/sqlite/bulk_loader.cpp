#include "output/sqlite/bulk_loader.h"

#include <endian.h>

#include <array>
#include <bit>
#include <protozero/buffer_string.hpp>
#include <protozero/varint.hpp>
#include <utility>

namespace ptdecode::sqlite {
namespace {

/// Builds the cells of tables and indexes. Each lasts until the next.
class CellBuilder {
 public:
  struct Cell {
    std::string_view bytes;
    std::string_view key;
  };

  Cell of_table(std::span<const Integer> row) {
    std::array<char, 18> head;
    const size_t size = put_record(row, 1);
    const size_t key_at = put_varint(head.data(), size) - head.data();
    const size_t head_size = put_varint(&head[key_at], *row[0]) - head.data();
    char* const start = record() - head_size;
    std::memcpy(start, head.data(), head_size);
    return {{start, head_size + size}, {start + key_at, head_size - key_at}};
  }

  Cell of_index(i64 value, i64 key) {
    const size_t size = put_record(std::array<Integer, 2>{value, key}, 0);
    record()[-1] = static_cast<char>(size);
    return {{record() - 1, size + 1}, {record() - 1, size + 1}};
  }

 private:
  char* record() { return bytes_.data() + 32; }

  /// Returns its size. The first `omitted` values are stored as NULL, as a table's key is.
  size_t put_record(std::span<const Integer> values, size_t omitted) {
    // An integer's type and size, by the bytes that it needs. 0 and 1 have types of their own, which need none.
    static constexpr u8 kTypes[] = {0, 1, 2, 3, 4, 5, 5, 6, 6};
    static constexpr u8 kSizes[] = {0, 1, 2, 3, 4, 6, 6, 8, 8};
    char* const types = record() + 1;
    char* out = types + values.size();
    record()[0] = static_cast<char>(1 + values.size());
    for (size_t column = 0; column < values.size(); ++column) {
      const u64 value = values[column].value_or(0);
      if (column < omitted || !values[column]) {
        types[column] = 0;
      } else if (value <= 1) {
        types[column] = static_cast<char>(8 + value);
      } else {
        const unsigned needed = std::bit_width(static_cast<i64>(value) < 0 ? ~value : value) / 8 + 1;
        const u64 bytes = htobe64(value << (64 - 8 * kSizes[needed]));
        std::memcpy(out, &bytes, sizeof bytes);
        out += kSizes[needed];
        types[column] = static_cast<char>(kTypes[needed]);
      }
    }
    return out - record();
  }

  std::array<char, 64 + 9 * BulkLoader::kMostColumns> bytes_;
};

}  // namespace

BulkLoader::BulkLoader(Database& database, const std::string& table, const std::string& index, size_t indexed)
    : file_(database.path()),
      table_(file_, TreeWriter::Kind::Table, database.root_page(table)),
      index_(file_, TreeWriter::Kind::Index, database.root_page(index)),
      indexed_(indexed),
      late_rows_(database, table) {}

void BulkLoader::add(std::span<const Integer> row) {
  const i64 key = *row[0];
  if (key <= last_key_) return late_rows_.add(std::vector<Value>(row.begin(), row.end()));
  last_key_ = key;
  CellBuilder builder;
  const auto [bytes, key_bytes] = builder.of_table(row);
  table_.add(bytes, key_bytes);

  const size_t value = *row[indexed_];
  if (value >= key_lists_.size()) key_lists_.resize(value + 1);
  KeyList& list = key_lists_[value];
  protozero::add_varint_to_buffer(&list.steps, key - std::exchange(list.last, key));
}

void BulkLoader::write_index() {
  CellBuilder builder;
  for (size_t value = 0; value < key_lists_.size(); ++value) {
    const std::string& steps = key_lists_[value].steps;
    const char* const end = steps.data() + steps.size();
    u64 key = 0;
    for (const char* step = steps.data(); step != end;) {
      key += protozero::decode_varint(&step, end);
      const auto [bytes, key_bytes] = builder.of_index(static_cast<i64>(value), static_cast<i64>(key));
      index_.add(bytes, key_bytes);
    }
  }
  index_.finish();
}

void BulkLoader::finish() {
  table_.finish();
  write_index();
  file_.commit();
  late_rows_.publish();
}

}  // namespace ptdecode::sqlite

#include "output/sqlite/btree.h"

#include <endian.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>
#include <stdexcept>

namespace ptdecode::sqlite {
namespace {

// Fields of the file's header.
constexpr size_t kPageSizeField = 16;
constexpr size_t kChangesField = 24;
constexpr size_t kPagesField = 28;
constexpr size_t kPagesValidForField = 92;

constexpr u64 kLockByte = 1 << 30;  // its page stays unused

// A pointer, a page number and a key of two integers.
constexpr size_t kLargestInteriorCell = 2 + 4 + 20;

std::string big_endian(u32 value, size_t size) {
  const u32 swapped = htobe32(value);
  return {reinterpret_cast<const char*>(&swapped) + sizeof swapped - size, size};
}

}  // namespace

char* put_varint(char* out, u64 value) {
  const bool longest = value >> 56 != 0;  // then the ninth byte has eight bits
  const u64 groups = longest ? value >> 8 : value;
  for (int shift = longest ? 49 : (std::bit_width(groups | 1) - 1) / 7 * 7; shift != 0; shift -= 7) {
    *out++ = static_cast<char>(groups >> shift | 0x80);
  }
  *out++ = static_cast<char>(longest ? groups | 0x80 : groups & 0x7f);
  if (longest) *out++ = static_cast<char>(value);
  return out;
}

PageFile::PageFile(const std::string& path)
    : path_(path), file_(path, std::ios::in | std::ios::out | std::ios::binary) {
  std::array<u8, 100> header{};
  file_.read(reinterpret_cast<char*>(header.data()), header.size());
  check();
  page_size_ = be16toh(load<u16>(&header[kPageSizeField]));
  changes_ = be32toh(load<u32>(&header[kChangesField]));
  pages_ = be32toh(load<u32>(&header[kPagesField]));
}

u32 PageFile::append(std::string_view page) {
  pages_ += pages_ * page_size_ == kLockByte ? 2 : 1;
  replace(pages_, page);
  return pages_;
}

void PageFile::replace(u32 number, std::string_view page) { write((number - 1) * page_size_, page); }

void PageFile::commit() {
  write(kPagesField, big_endian(pages_, 4));
  for (const size_t field : {kChangesField, kPagesValidForField}) write(field, big_endian(changes_ + 1, 4));
  file_.close();
  check();
}

void PageFile::write(u64 offset, std::string_view bytes) {
  file_.seekp(static_cast<std::streamoff>(offset)).write(bytes.data(), std::ssize(bytes));
  check();
}

void PageFile::check() const {
  if (!file_) throw std::runtime_error(fmt::format("cannot build the database {}: {}", path_, std::strerror(errno)));
}

std::string_view TreePage::add(std::string_view cell) {
  content_ -= cell.size();
  cell.copy(&bytes_[content_], cell.size());
  const u16 pointer = htobe16(content_);
  std::memcpy(&bytes_[pointer_at(cells_++)], &pointer, sizeof pointer);
  return {&bytes_[content_], cell.size()};
}

void TreePage::remove_last(size_t cell_size) {
  --cells_;
  content_ += cell_size;
}

std::string_view TreePage::finish(u32 right_child) {
  bytes_[0] = static_cast<char>(type_);
  bytes_.replace(3, 4, big_endian(cells_, 2) + big_endian(content_, 2));
  if (type_ < Type::IndexLeaf) bytes_.replace(8, 4, big_endian(right_child, 4));
  return bytes_;
}

TreeWriter::TreeWriter(PageFile& file, Kind kind, u32 root) : file_(file), kind_(kind), root_(root) {}

TreePage TreeWriter::new_leaf() const {
  return {kind_ == Kind::Table ? TreePage::Type::TableLeaf : TreePage::Type::IndexLeaf, file_.page_size()};
}

void TreeWriter::add(std::string_view cell, std::string_view key) {
  // A little room is left, so that a row which SQLite inserts later seldom splits its page.
  if (leaf_.room() < cell.size() + file_.page_size() / 32) {
    std::string last(last_key_);
    if (kind_ == Kind::Index) leaf_.remove_last(last.size());  // an index holds each entry once
    leaves_.push_back({file_.append(leaf_.finish()), std::move(last)});
    leaf_ = new_leaf();
  }
  last_key_ = leaf_.add(cell).substr(key.data() - cell.data(), key.size());
}

void TreeWriter::finish() {
  if (leaves_.empty()) return file_.replace(root_, leaf_.finish());
  leaves_.push_back({file_.append(leaf_.finish()), ""});
  for (std::vector<Child> level = std::move(leaves_); !level.empty();) level = add_level(level);
}

/// Returns the new pages, or none if that is the root. They share the children evenly, since each needs at least two.
std::vector<TreeWriter::Child> TreeWriter::add_level(const std::vector<Child>& children) {
  const size_t most = (file_.page_size() - 12) / kLargestInteriorCell;
  const size_t pages = (children.size() + most - 1) / most;
  std::vector<Child> parents;
  for (size_t index = 0; index < pages; ++index) {
    TreePage page(kind_ == Kind::Table ? TreePage::Type::TableInterior : TreePage::Type::IndexInterior,
                  file_.page_size());
    const Child* child = &children[children.size() * index / pages];
    for (; child != &children[children.size() * (index + 1) / pages - 1]; ++child) {
      page.add(big_endian(child->page, 4) + child->key);
    }
    if (pages == 1) {
      file_.replace(root_, page.finish(child->page));
    } else {
      parents.push_back({file_.append(page.finish(child->page)), child->key});
    }
  }
  return parents;
}

}  // namespace ptdecode::sqlite

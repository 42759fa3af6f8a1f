#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <span>

#include <shmwin/detail/base/arithmetic.hpp>
#include <shmwin/detail/base/bytes.hpp>
#include <shmwin/detail/os/pages.hpp>

namespace shmwin::detail {

/// A place in node memory that means the same in every process. Without the top bit it is a pointer of the process
/// that wrote it. Zero is null.
using address = std::uint64_t;

inline constexpr address pooled = address{1} << 63U;
inline constexpr std::size_t largest_slab = std::size_t{1} << 47U;

/// A stretch of a node's memory that one process has mapped in one piece. No two have adjacent addresses.
struct slab {
  [[nodiscard]] byte_span span() const { return {data, bytes}; }

  address start;
  std::size_t bytes;
  std::byte* data;
  huge_pages huge;
};

/// The slabs that one process has mapped. They are only ever added, by one thread at a time, and any thread may look.
class slab_table {
 public:
  static constexpr std::size_t capacity = 1024;

  slab_table() {}  // NOLINT(modernize-use-equals-default): that would zero the slabs

  [[nodiscard]] std::span<const slab> all() const { return {slabs_.data(), count_.load(std::memory_order_acquire)}; }
  [[nodiscard]] std::size_t index_of(const slab& s) const { return static_cast<std::size_t>(&s - slabs_.data()); }

  void add(const slab& s) {
    slabs_[all().size()] = s;
    count_.fetch_add(1, std::memory_order_release);
  }

  /// Null if this process has not mapped it.
  [[nodiscard]] const slab* around(address at) const {
    for (const slab& s : all()) {
      if (at - s.start < s.bytes) return &s;
    }
    return nullptr;
  }

  /// Null unless one has all of `bytes`.
  [[nodiscard]] const slab* around(byte_span bytes) const {
    for (const slab& s : all()) {
      const std::size_t offset = addresses_of(bytes).begin - addresses_of(s.span()).begin;
      if (offset < s.bytes && bytes.size() <= s.bytes - offset) return &s;
    }
    return nullptr;
  }

  [[nodiscard]] std::byte* resolve(address at) const {
    const slab* const s = around(at);
    return s != nullptr ? s->data + (at - s->start) : nullptr;
  }

 private:
  std::atomic<std::size_t> count_{0};
  std::array<slab, capacity> slabs_;
};

/// Some of a table's slabs, by their indices. Any thread may add to it.
class slab_set {
 public:
  [[nodiscard]] bool contains(std::size_t slab) const { return (words_[slab / 64].load() >> slab % 64) % 2 != 0; }
  void insert(std::size_t slab) { words_[slab / 64].fetch_or(std::uint64_t{1} << slab % 64); }

  void insert(const slab_set& other) {
    for (std::size_t i = 0; i < words_.size(); ++i) words_[i].fetch_or(other.words_[i].load());
  }

 private:
  std::array<std::atomic<std::uint64_t>, slab_table::capacity / 64> words_{};
};

}  // namespace shmwin::detail

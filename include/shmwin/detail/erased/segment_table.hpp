#pragma once

#include <cstddef>
#include <span>

#include <shmwin/detail/base/bytes.hpp>
#include <shmwin/detail/base/function_ref.hpp>
#include <shmwin/detail/base/small_vector.hpp>

namespace shmwin::detail {

/// One member's segment. Every member keeps the same table of these, so that looking one up reads no shared memory.
struct segment {
  std::byte* data = nullptr;
  std::size_t size = 0;  ///< In elements.
};

/// Writes a table, and returns its count. Its argument gives it the table's room so far, for at least so many elements.
using producer = function_ref<std::size_t(function_ref<byte_span(std::size_t)>)>;

/// The part of a window or a table that the front end reads. The core's `segments` derives from it.
class segment_table {
 public:
  segment_table(const segment_table&) = delete;
  segment_table& operator=(const segment_table&) = delete;
  virtual ~segment_table() = default;

  [[nodiscard]] const segment& own() const { return table_[static_cast<std::size_t>(me_)]; }
  [[nodiscard]] std::span<const int> ranks() const { return members_; }
  [[nodiscard]] int own_rank() const { return members_[static_cast<std::size_t>(me_)]; }

  /// A rank's segment, if the node's ranks are consecutive and it is one of them. Otherwise null.
  [[nodiscard]] const segment* find_quickly(int rank) const {
    const unsigned distance = static_cast<unsigned>(rank) - first_rank_;
    return distance < consecutive_ ? &table_[distance] : nullptr;
  }

  /// The start and the length of all segments, if they lie back to back.
  [[nodiscard]] std::byte* data() const { return table_[0].data; }
  [[nodiscard]] std::size_t size() const { return size_; }

  /// Of the caller's segment, if it can grow.
  [[nodiscard]] std::size_t capacity() const { return capacity_; }

 protected:
  segment_table(std::span<const int> members, int me, bool are_consecutive)
      : members_(members),
        me_(me),
        first_rank_(static_cast<unsigned>(members.front())),
        consecutive_(are_consecutive ? static_cast<unsigned>(members.size()) : 0),
        table_(members.size(), {}) {}

  const std::span<const int> members_;
  const int me_;
  const unsigned first_rank_;
  const unsigned consecutive_;  // how many members are known to follow on from that rank
  small_vector<segment> table_;
  std::size_t size_ = 0;
  std::size_t capacity_ = 0;
};

}  // namespace shmwin::detail

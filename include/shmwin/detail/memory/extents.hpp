#pragma once

#include <cstddef>
#include <iterator>
#include <set>
#include <utility>

#include <shmwin/detail/base/arithmetic.hpp>
#include <shmwin/detail/memory/slabs.hpp>

namespace shmwin::detail {

/// Free stretches of addresses. It hands out the best fit, and merges neighbours that come back.
class extents {
 public:
  /// Null if no stretch is long enough.
  [[nodiscard]] address take(std::size_t bytes, std::size_t alignment) {
    auto fit = by_size_.lower_bound({bytes, 0});
    if (fit != by_size_.end() && round_up(fit->second, alignment) + bytes > fit->second + fit->first)
      fit = by_size_.lower_bound({bytes + alignment - 1, 0});
    if (fit == by_size_.end()) return 0;
    const auto [size, start] = *fit;
    const address at = round_up(start, alignment);
    erase(start, size);
    insert(start, at - start);
    insert(at + bytes, start + size - at - bytes);
    total_ -= bytes;
    return at;
  }

  [[nodiscard]] std::size_t total() const { return total_; }

  void give(address start, std::size_t bytes) {
    total_ += bytes;
    if (const auto next = by_start_.lower_bound({start, 0}); next != by_start_.end() && next->first == start + bytes) {
      bytes += next->second;
      erase(next->first, next->second);
    }
    if (const auto next = by_start_.lower_bound({start, 0}); next != by_start_.begin()) {
      if (const auto [before, size] = *std::prev(next); before + size == start) {
        erase(before, size);
        start = before;
        bytes += size;
      }
    }
    insert(start, bytes);
  }

 private:
  void insert(address start, std::size_t bytes) {
    if (bytes == 0) return;
    by_start_.insert({start, bytes});
    by_size_.insert({bytes, start});
  }

  void erase(address start, std::size_t bytes) {
    by_start_.erase({start, bytes});
    by_size_.erase({bytes, start});
  }

  std::set<std::pair<std::uint64_t, std::uint64_t>> by_start_;
  std::set<std::pair<std::uint64_t, std::uint64_t>> by_size_;
  std::size_t total_ = 0;
};

}  // namespace shmwin::detail

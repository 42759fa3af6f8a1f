#pragma once

#include <algorithm>
#include <cstdint>
#include <map>

#include <shmwin/detail/base/arithmetic.hpp>

namespace shmwin::detail {

/// The addresses that the pending rounds of a halo write, as disjoint ranges, each with the latest round that does.
class pending_writes {
 public:
  /// The latest round that writes any of `addresses`, or 0.
  [[nodiscard]] std::uint64_t find_latest_round(interval addresses) const {
    std::uint64_t latest = 0;
    for (auto next = by_end_.upper_bound(addresses.begin); overlaps(next, addresses); ++next)
      latest = std::max(latest, next->second.round);
    return latest;
  }

  /// `round` is later than all before.
  void insert(interval addresses, std::uint64_t round) {
    for (auto next = by_end_.upper_bound(addresses.begin); overlaps(next, addresses); next = by_end_.erase(next))
      addresses = {std::min(addresses.begin, next->second.begin), std::max(addresses.end, next->first)};
    if (!addresses.empty()) by_end_[addresses.end] = {addresses.begin, round};
  }

  /// For a `round` that is over, with the `addresses` that it was inserted with.
  void erase(interval addresses, std::uint64_t round) {
    const auto found = by_end_.upper_bound(addresses.begin);
    if (found != by_end_.end() && found->second.round == round) by_end_.erase(found);
  }

 private:
  struct range {
    std::size_t begin;
    std::uint64_t round;
  };

  using range_map = std::map<std::size_t, range>;

  [[nodiscard]] bool overlaps(range_map::const_iterator candidate, interval addresses) const {
    return !addresses.empty() && candidate != by_end_.end() && candidate->second.begin < addresses.end;
  }

  range_map by_end_;
};

}  // namespace shmwin::detail

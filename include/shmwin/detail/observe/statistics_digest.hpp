#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <limits>
#include <span>
#include <vector>

#include <shmwin/statistics.hpp>

namespace shmwin::detail {

/// The statistics of some ranks, in a form that is merged with others' by a sum and a maximum.
struct statistics_digest {
  static constexpr std::size_t figures = 2 * operation_count * 3;

  [[gnu::cold]] statistics_digest(const statistics& s, std::span<const int> ranks) {
    maxima.fill(std::numeric_limits<double>::lowest());
    for (const int rank : ranks) {
      for (std::size_t i = 0; i < figures; ++i) {
        const tally t = s.of(rank, static_cast<operation>(i / 6), i / 3 % 2 != 0);
        const double x = std::array{static_cast<double>(t.calls), static_cast<double>(t.bytes), t.seconds}[i % 3];
        sums[i] += x;
        maxima[i] = std::max(maxima[i], x);
        maxima[figures + i] = std::max(maxima[figures + i], -x);
      }
    }
  }

  /// Of the operations that any rank has called.
  [[nodiscard, gnu::cold]] std::vector<operation_summary> summary(int ranks) const {
    const auto at = [&](std::size_t i) { return spread{0 - maxima[figures + i], sums[i] / ranks, maxima[i]}; };
    std::vector<operation_summary> all;
    for (std::size_t i = 0; i < figures; i += 3) {
      const event e{.operation = static_cast<operation>(i / 6), .nonblocking = i / 3 % 2 != 0, .site = {}};
      if (sums[i] != 0) all.push_back({e.name(), at(i), at(i + 1), at(i + 2)});
    }
    return all;
  }

  std::array<double, figures> sums{};
  std::array<double, 2 * figures> maxima{};  ///< Of the figures, then of their negatives.
};

}  // namespace shmwin::detail

#pragma once

#include <cmath>
#include <cstddef>
#include <span>

/// Look-ups at scattered places of a table, each of which scores in one of some bins.
struct survey {
  static constexpr std::size_t bins = 64;

  /// Writes the entries from `offset` on.
  void fill(std::span<double> slice, std::size_t offset) const {
    for (double& x : slice) x = std::sqrt(static_cast<double>(offset++) / static_cast<double>(entries));
  }

  /// Calls `score(bin)` for one rank's share of the look-ups.
  void look_up(const double* table, int rank, int ranks, auto score) const {
    for (auto i = static_cast<std::size_t>(rank); i < lookups; i += static_cast<std::size_t>(ranks))
      score(static_cast<std::size_t>(table[i * 2654435761U % entries] * bins));
  }

  std::size_t entries;
  std::size_t lookups;
};

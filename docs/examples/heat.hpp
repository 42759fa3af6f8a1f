#pragma once

#include <array>
#include <cstddef>
#include <vector>

/// A rectangle of a plate. Its field is row-major, and has one layer of ghosts around it.
struct patch {
  [[nodiscard]] std::size_t stride() const { return cells[1] + 2; }
  [[nodiscard]] std::size_t at(std::size_t i, std::size_t j) const { return (i + 1) * stride() + j + 1; }

  /// Ghosts beyond the plate stay at 0.
  [[nodiscard]] std::vector<double> start() const {
    std::vector<double> field((cells[0] + 2) * stride());
    for (std::size_t i = 0; i < cells[0]; ++i) {
      for (std::size_t j = 0; j < cells[1]; ++j)
        field[at(i, j)] = static_cast<double>(((first[0] + i) * 31 + (first[1] + j) * 17) % 101);
    }
    return field;
  }

  [[gnu::noinline]] void diffuse(const double* now, double* next) const {
    const std::size_t row = stride();
    for (std::size_t i = 0; i < cells[0]; ++i) {
      for (std::size_t k = at(i, 0), end = k + cells[1]; k < end; ++k)
        next[k] = 0.2 * (now[k] + now[k - row] + now[k + row] + now[k - 1] + now[k + 1]);
    }
  }

  /// `exchange(field)` fills the ghosts.
  [[nodiscard]] std::vector<double> solve(int steps, auto exchange) const {
    std::vector<double> now = start();
    std::vector<double> next(now.size());
    for (int step = 0; step < steps; ++step) {
      exchange(now);
      diffuse(now.data(), next.data());
      now.swap(next);
    }
    return now;
  }

  std::array<std::size_t, 2> first;
  std::array<std::size_t, 2> cells;
};

#pragma once

#include <algorithm>
#include <cstddef>
#include <map>
#include <numeric>
#include <span>
#include <vector>

/// One rank's rows of a sparse symmetric matrix: a chain of points, some of which are also tied to distant ones.
/// A vector has the rank's own elements, and then the ghosts that its rows need, in the order of `wanted`.
class sparse_rows {
 public:
  sparse_rows(std::size_t size, int rank, int ranks) : size_(size), ranks_(static_cast<std::size_t>(ranks)) {
    first = first_of(static_cast<std::size_t>(rank));
    count = first_of(static_cast<std::size_t>(rank) + 1) - first;
    std::vector<std::size_t> distant;
    for (std::size_t row = 0; row < count; ++row) {
      const std::size_t before = distant.size();
      for_each_tie(first + row, [&](std::size_t column) {
        columns_.push_back(column);
        if (column - first >= count) distant.push_back(column);
      });
      ends_.push_back(columns_.size());
      (distant.size() == before ? interior_ : boundary_).push_back(row);
    }
    std::ranges::sort(distant);
    distant.erase(std::ranges::unique(distant).begin(), distant.end());
    for (const std::size_t column : distant) {
      const std::size_t owner = ((column + 1) * ranks_ - 1) / size_;
      wanted[static_cast<int>(owner)].push_back(column - first_of(owner));
    }
    for (std::size_t& column : columns_) {
      const bool is_own = column - first < count;
      column = is_own ? column - first
                      : count + static_cast<std::size_t>(std::ranges::lower_bound(distant, column) - distant.begin());
    }
    ghosts = distant.size();
  }

  /// Solves for a fixed right-hand side. `with_ghosts(p, work)` fills the ghosts of `p`, and calls `work()` meanwhile.
  /// `sum(term)` adds over the ranks.
  [[nodiscard]] std::vector<double> solve(int iterations, auto with_ghosts, auto sum) const {
    std::vector<double> x(count);
    std::vector<double> r(count);
    std::vector<double> q(count);
    std::vector<double> p(count + ghosts);
    for (std::size_t i = 0; i < count; ++i) p[i] = r[i] = static_cast<double>((first + i) * 7919 % 101) - 50;
    double residual = sum(dot(r, r));
    for (int iteration = 0; iteration < iterations; ++iteration) {
      with_ghosts(p, [&] { multiply(interior_, p, q); });
      multiply(boundary_, p, q);
      const double step = residual / sum(dot(q, p));
      update(x, 1, p, step);
      update(r, 1, q, -step);
      const double before = residual;
      residual = sum(dot(r, r));
      update(std::span{p}.first(count), residual / before, r, 1);
    }
    return x;
  }

  std::size_t first = 0;
  std::size_t count = 0;
  std::size_t ghosts = 0;
  std::map<int, std::vector<std::size_t>> wanted;  ///< For each owner, indices among its own elements.

 private:
  [[nodiscard]] std::size_t first_of(std::size_t rank) const { return rank * size_ / ranks_; }

  void for_each_tie(std::size_t i, auto visit) const {
    if (i > 0) visit(i - 1);
    if (i + 1 < size_) visit(i + 1);
    for (const std::size_t mirror : {size_ / 3, size_ - size_ / 7}) {
      const std::size_t j = (size_ + mirror - i) % size_;
      if (j != i && (std::min(i, j) * 2654435761U >> 8U) % 16 == 0) visit(j);
    }
  }

  /// Each tie is -1, and the diagonal a little more than makes a row add up to 0.
  [[gnu::noinline]] void multiply(std::span<const std::size_t> rows, std::span<const double> p,
                                  std::span<double> q) const {
    for (const std::size_t row : rows) {
      double total = 0.01 * p[row];
      for (std::size_t k = ends_[row]; k < ends_[row + 1]; ++k) total += p[row] - p[columns_[k]];
      q[row] = total;
    }
  }

  [[gnu::noinline]] static double dot(std::span<const double> a, std::span<const double> b) {
    return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
  }

  [[gnu::noinline]] static void update(std::span<double> y, double kept, std::span<const double> x, double added) {
    for (std::size_t i = 0; i < y.size(); ++i) y[i] = kept * y[i] + added * x[i];
  }

  std::size_t size_;
  std::size_t ranks_;
  std::vector<std::size_t> ends_{0};
  std::vector<std::size_t> columns_;
  std::vector<std::size_t> interior_;  // the rows that need no ghost
  std::vector<std::size_t> boundary_;
};

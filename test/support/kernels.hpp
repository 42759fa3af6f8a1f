#pragma once

#include <Kokkos_Core.hpp>
#include <algorithm>
#include <utility>

#include <shmwin/device/scratch.hpp>

namespace sw = shmwin;

// Three team kernels that take any view as their scratch, for the tests and the benchmark.
namespace kernels {

using policy = Kokkos::TeamPolicy<>;
using member = policy::member_type;
using matrix = Kokkos::View<double**, Kokkos::LayoutRight>;

constexpr int side = 32;  // of a tile
constexpr int bin_count = 64;
using counts = Kokkos::View<int[bin_count]>;

/// Several threads, where the execution space has them.
inline int team_size() { return std::min(Kokkos::DefaultExecutionSpace{}.concurrency(), 4); }

/// One team for each tile of a square matrix.
struct tiled {
  [[nodiscard]] KOKKOS_FUNCTION int n() const { return in.extent_int(0); }
  [[nodiscard]] KOKKOS_FUNCTION int tiles() const { return (n() + side - 1) / side; }
  [[nodiscard]] policy teams() const { return {tiles() * tiles(), team_size()}; }

  /// Calls `visit(i, j, row, column)` for the places of the team's tile, with a margin, and those in the matrix.
  template <class Visit>
  KOKKOS_FORCEINLINE_FUNCTION void each(const member& team, int margin, const Visit& visit) const {
    const int top = team.league_rank() / tiles() * side - margin;
    const int left = team.league_rank() % tiles() * side - margin;
    Kokkos::parallel_for(Kokkos::TeamThreadRange(team, side + 2 * margin), [&](int i) {
      for (int j = 0; j < side + 2 * margin; ++j) visit(i, j, top + i, left + j);
    });
  }
  [[nodiscard]] KOKKOS_FUNCTION bool inside(int row, int column) const {
    return row >= 0 && column >= 0 && row < n() && column < n();
  }

  matrix in;
};

struct transpose : tiled {
  transpose(const matrix& from, matrix to) : tiled{from}, out(std::move(to)) {}
  static auto array() { return sw::scratch<double**>{side, side + 1}; }

  template <class Tile>
  KOKKOS_FUNCTION void operator()(const member& team, const Tile& tile) const {
    each(team, 0, [&](int i, int j, int row, int column) { tile(j, i) = inside(row, column) ? in(row, column) : 0; });
    team.team_barrier();
    each(team, 0, [&](int i, int j, int row, int column) {
      if (inside(column - j + i, row - i + j)) out(column - j + i, row - i + j) = tile(i, j);
    });
  }

  matrix out;
};

struct stencil : tiled {
  stencil(const matrix& from, matrix to) : tiled{from}, out(std::move(to)) {}
  static auto array() { return sw::scratch<double**>{side + 2, side + 2}; }

  template <class Tile>
  KOKKOS_FUNCTION void operator()(const member& team, const Tile& tile) const {
    each(team, 1, [&](int i, int j, int row, int column) { tile(i, j) = inside(row, column) ? in(row, column) : 0; });
    team.team_barrier();
    each(team, 0, [&](int i, int j, int row, int column) {
      if (inside(row, column))
        out(row, column) = tile(i, j + 1) + tile(i + 2, j + 1) + tile(i + 1, j) + tile(i + 1, j + 2);
    });
  }

  matrix out;
};

struct histogram : tiled {
  histogram(const matrix& from, counts to) : tiled{from}, out(std::move(to)) {}
  static auto array() { return sw::scratch<int*>{bin_count}.filled(0); }

  template <class Bins>
  KOKKOS_FUNCTION void operator()(const member& team, const Bins& bins) const {
    each(team, 0, [&](int, int, int row, int column) {
      if (inside(row, column)) Kokkos::atomic_add(&bins(static_cast<int>(in(row, column)) % bin_count), 1);
    });
    team.team_barrier();
    Kokkos::parallel_for(Kokkos::TeamThreadRange(team, bin_count),
                         [&](int b) { Kokkos::atomic_add(&out(b), bins(b)); });
  }

  counts out;
};

template <class Kernel>
void launch(const Kernel& kernel) {
  sw::parallel_for("kernel", kernel.teams(), kernel, Kernel::array());
}

}  // namespace kernels

// Heat diffusion again: each rank's slab lives in a window, and a Kokkos team kernel updates it in scratch tiles.
// The node's slabs lie back to back, so a tile's margin is read in place whoever owns it.
#include <cstdio>
#include <stdexcept>
#include <utility>
#include <vector>

#include <shmwin/device/scratch.hpp>
#include <shmwin/device/view.hpp>

#include "example.hpp"

namespace sw = shmwin;

namespace {

// Windows are host memory, so the kernel runs on the host even in a build for a GPU.
using policy = Kokkos::TeamPolicy<Kokkos::DefaultHostExecutionSpace>;
using plate = decltype(sw::as_view(std::span<double>{}, 0, 0));
using tile = sw::scratch<double**>;

constexpr int n = 200;    // cells a side
constexpr int side = 24;  // of a tile
constexpr int steps = 20;

/// Updates `height` rows of `next`, from row `first` on.
void diffuse(const plate& now, const plate& next, int first, int height) {
  constexpr int across = (n + side - 1) / side;
  sw::parallel_for(
      "diffuse", policy{(height + side - 1) / side * across, Kokkos::AUTO},
      KOKKOS_LAMBDA(const policy::member_type& team, const tile::view& t) {
        const int top = first + team.league_rank() / across * side - 1;
        const int left = team.league_rank() % across * side - 1;
        Kokkos::parallel_for(Kokkos::TeamThreadRange(team, side + 2), [&](int i) {
          for (int j = 0; j < side + 2; ++j) {
            if (top + i >= 0 && top + i < n && left + j >= 0 && left + j < n) t(i, j) = now(top + i, left + j);
          }
        });
        team.team_barrier();
        Kokkos::parallel_for(Kokkos::TeamThreadRange(team, 1, side + 1), [&](int i) {
          for (int j = 1; j <= side && left + j < n && top + i < first + height; ++j) {
            next(top + i, left + j) = 0.2 * (t(i, j) + t(i - 1, j) + t(i + 1, j) + t(i, j - 1) + t(i, j + 1));
          }
        });
      },
      tile{side + 2, side + 2}.filled(0));
  Kokkos::fence();
}

std::vector<double> start() {
  std::vector<double> field(std::size_t{n} * n);
  for (std::size_t i = 0; i < field.size(); ++i) field[i] = static_cast<double>(i * 31 % 101);
  return field;
}

std::vector<double> solve_serially() {
  std::vector<double> now = start();
  std::vector<double> next = now;
  for (int step = 0; step < steps; ++step) {
    const plate field = sw::as_view(std::span{now}, n, n);
    const auto at = [&](int i, int j) { return i < 0 || j < 0 || i >= n || j >= n ? 0 : field(i, j); };
    for (int cell = 0; double& x : next) {
      const int i = cell / n;
      const int j = cell++ % n;
      x = 0.2 * (at(i, j) + at(i - 1, j) + at(i + 1, j) + at(i, j - 1) + at(i, j + 1));
    }
    now.swap(next);
  }
  return now;
}

template <sw::backend_policy B>
void solve(sw::comm<B>& node) {
  const int first = n * node.rank() / node.size();
  const int height = n * (node.rank() + 1) / node.size() - first;
  sw::window<double, B> now{node, static_cast<std::size_t>(height) * n};
  sw::window<double, B> next{node, static_cast<std::size_t>(height) * n};
  if (node.rank() == 0) std::ranges::copy(start(), now.all().begin());
  now.sync();
  for (int step = 0; step < steps; ++step) {
    diffuse(sw::as_view(now.all(), n, n), sw::as_view(next.all(), n, n), first, height);
    next.sync();
    std::swap(now, next);
  }
  if (!std::ranges::equal(now.all(), solve_serially()))
    throw std::runtime_error("the field differs from the serial one");
  if (node.rank() == 0) std::printf("heat_tiles: %d ranks, bit-identical to the serial field\n", node.size());
}

}  // namespace

int main(int argc, char** argv) {
  const Kokkos::ScopeGuard kokkos{argc, argv};
  return run_example(argc, argv, [](auto& world) { solve(world.node()); });
}

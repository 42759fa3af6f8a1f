// Heat diffusion on a square plate. A grid gives each rank a rectangle of it, and a halo the edges of its neighbours.
#include "heat.hpp"

#include <chrono>
#include <print>
#include <stdexcept>
#include <vector>

#include "example.hpp"

namespace sw = shmwin;

namespace {

constexpr std::size_t n = 512;  // cells a side
constexpr int steps = 400;

template <sw::backend_policy B>
void solve(sw::comm<B>& world) {
  const sw::grid<2> grid{world, {n, n}};
  auto edges = sw::make_halo<double>(world, grid, sw::faces_only);
  const patch mine{grid.first(), grid.owned()};

  const auto begun = std::chrono::steady_clock::now();
  const std::vector<double> field = mine.solve(steps, [&](std::vector<double>& now) { edges.exchange(now); });
  const std::chrono::duration<double, std::micro> time = std::chrono::steady_clock::now() - begun;

  const patch whole{{0, 0}, {n, n}};
  std::vector<double> serial = whole.solve(world.rank() == 0 ? steps : 0, [](auto& /*field*/) {});
  sw::broadcast(world, serial, 0);
  bool same = true;
  for (std::size_t i = 0; i < mine.cells[0]; ++i) {
    for (std::size_t j = 0; j < mine.cells[1]; ++j)
      same = same && field[mine.at(i, j)] == serial[whole.at(mine.first[0] + i, mine.first[1] + j)];
  }
  if (!sw::allreduce(world, same, sw::op::logical_and))
    throw std::runtime_error("the field differs from the serial one");
  if (world.rank() == 0) {
    std::println("heat: {} x {} cells, {} ranks on {} node(s): {:.1f} us a step, bit-identical to the serial field", n,
                 n, world.size(), world.node_count(), time.count() / steps);
  }
}

}  // namespace

int main(int argc, char** argv) {
  return run_example(argc, argv, [](auto& world) { solve(world); });
}

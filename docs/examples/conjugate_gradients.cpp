// Conjugate gradients on a sparse matrix with an irregular halo. The exchange overlaps the rows that need no ghost.
#include "conjugate_gradients.hpp"

#include <algorithm>
#include <cmath>
#include <print>
#include <stdexcept>
#include <vector>

#include "example.hpp"

namespace sw = shmwin;

namespace {

constexpr std::size_t unknowns = 10007;
constexpr int iterations = 400;

template <sw::backend_policy B>
void solve(sw::comm<B>& world) {
  const sparse_rows mine{unknowns, world.rank(), world.size()};
  std::vector<sw::parcel<std::size_t>> wanted;
  wanted.reserve(mine.wanted.size());
  for (const auto& [owner, indices] : mine.wanted) wanted.push_back({owner, indices});
  auto halo = sw::make_halo<double>(world, wanted);

  const auto with_ghosts = [&](std::vector<double>& p, auto interior) {
    sw::request<> pending = halo.iexchange(p);
    interior();
    pending.wait();
  };
  const std::vector<double> x =
      mine.solve(iterations, with_ghosts, [&](double term) { return sw::allreduce(world, term, sw::op::sum); });

  // Sums in another order round differently, so the two agree only as far as they have converged.
  const std::vector<double> all = sw::gatherv(world, x, 0).flat();
  if (world.rank() != 0) return;
  const std::vector<double> serial = sparse_rows{unknowns, 0, 1}.solve(
      iterations, [](auto& /*p*/, auto interior) { interior(); }, [](double term) { return term; });
  if (!std::ranges::equal(all, serial, [](double a, double b) { return std::abs(a - b) < 1e-6; }))
    throw std::runtime_error("the solution differs from the serial one");
  std::println("conjugate gradients: {} unknowns on {} ranks, {} ghosts on the first; the solution is the serial one",
               unknowns, world.size(), halo.ghost_count());
}

}  // namespace

int main(int argc, char** argv) {
  return run_example(argc, argv, [](auto& world) { solve(world); });
}

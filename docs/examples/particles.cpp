// Particles drift around a ring that is cut into one arc for each rank. Each rank keeps its own in a growable
// window, and one call hands over those that leave its arc, to whichever node.
#include <algorithm>
#include <cstdint>
#include <print>
#include <stdexcept>
#include <vector>

#include "example.hpp"

namespace sw = shmwin;

namespace {

struct particle {
  std::uint32_t id;
  std::uint32_t position;  // the ring has 2^32 places

  [[nodiscard]] std::uint32_t velocity() const { return id * 2654435761U >> 6U; }
  [[nodiscard]] int owner(int ranks) const {
    return static_cast<int>(std::uint64_t{position} * static_cast<std::uint64_t>(ranks) >> 32U);
  }
};

constexpr std::uint32_t particles = 200000;
constexpr std::uint32_t steps = 50;

template <sw::backend_policy B>
void drift(sw::comm<B>& world) {
  sw::window<particle, B, sw::growth::geometric> cloud{world, world.rank() == 0 ? particles : 0};
  for (std::uint32_t id = 0; id < cloud.local().size(); ++id) cloud.local()[id] = {id, 0};

  std::vector<std::vector<particle>> leaving(static_cast<std::size_t>(world.size()));
  std::vector<sw::parcel<particle>> parcels;
  for (std::uint32_t step = 0; step < steps; ++step) {
    std::size_t kept = 0;
    for (particle p : cloud.local()) {
      p.position += p.velocity();
      const int owner = p.owner(world.size());
      (owner == world.rank() ? cloud.local()[kept++] : leaving[static_cast<std::size_t>(owner)].emplace_back()) = p;
    }
    cloud.resize(kept);
    for (int rank = 0; const std::vector<particle>& bound : leaving) parcels.push_back({rank++, bound});
    sw::alltoallv(world, parcels, cloud);  // within one node, cloud.append_to(parcels) does the same
    parcels.clear();
    for (std::vector<particle>& bound : leaving) bound.clear();
  }

  std::vector<int> seen(particles);
  for (const particle& p : cloud.local()) {
    if (p.position == steps * p.velocity() && p.owner(world.size()) == world.rank()) ++seen[p.id];
  }
  sw::allreduce(world, seen, seen, sw::op::sum);
  if (std::ranges::count(seen, 1) != particles) throw std::runtime_error("a particle is lost, doubled or misplaced");
  if (world.rank() == 0) std::println("particles: all {} are where they belong, on {} ranks", particles, world.size());
}

}  // namespace

int main(int argc, char** argv) {
  return run_example(argc, argv, [](auto& world) { drift(world); });
}

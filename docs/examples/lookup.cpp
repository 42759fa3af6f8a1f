// A large lookup table and a tally, each held once a node. The node's ranks add to the tally at once.
#include "lookup.hpp"

#include <algorithm>
#include <atomic>
#include <print>
#include <span>
#include <stdexcept>
#include <vector>

#include "example.hpp"

namespace sw = shmwin;

namespace {

constexpr survey job{.entries = std::size_t{1} << 23U, .lookups = 1000000};  // 64 MiB

template <sw::backend_policy B>
void tally_lookups(sw::comm<B>& world) {
  const auto table = sw::replicate<double>(
      world, job.entries, [](std::span<double> slice, std::size_t offset) { job.fill(slice, offset); });
  auto tally = sw::make_node_array<long>(world, survey::bins);
  job.look_up(table.data(), world.rank(), world.size(),
              [&](std::size_t bin) { std::atomic_ref{tally.all()[bin]}.fetch_add(1, std::memory_order_relaxed); });
  sw::allreduce_nodes(world, tally, sw::op::sum);
  if (world.rank() != 0) return;

  std::vector<double> own_table(job.entries);
  std::vector<long> serial(survey::bins);
  job.fill(own_table, 0);
  job.look_up(own_table.data(), 0, 1, [&](std::size_t bin) { ++serial[bin]; });
  if (!std::ranges::equal(tally.all(), serial)) throw std::runtime_error("the tally differs from the serial one");
  std::println("lookup: {} ranks share {} MiB on this node, and their tally equals the serial one", world.node().size(),
               sw::node_memory(world).used >> 20U);
}

}  // namespace

int main(int argc, char** argv) {
  return run_example(argc, argv, [](auto& world) { tally_lookups(world); });
}

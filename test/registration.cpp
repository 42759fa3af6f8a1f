// A transport that caches pinned pages never uses those that any process of the node has released.
#include <algorithm>
#include <optional>
#include <random>

#include "pinning_transport.hpp"
#include "programs.hpp"

namespace {

/// The nearest rank of another node in that `direction`, if the nodes are equal and their ranks interleaved.
int get_off_node_rank(const comm& world, int direction) {
  return (world.rank() + world.size() + direction) % world.size();
}

/// Sends `local` and `peer` to another node, and receives `local` back into its place.
void send_round_trip(comm& world, std::span<std::int64_t> local, std::span<const std::int64_t> peer) {
  const int next = get_off_node_rank(world, 1);
  const int previous = get_off_node_rank(world, -1);
  std::array sends{sw::isend(world, local, next, 1), sw::isend(world, peer, next, 2)};
  const std::vector copy = sw::recv_message<std::int64_t>(world, previous, 1).values;
  static_cast<void>(sw::recv_message<std::int64_t>(world, previous, 2));
  sw::wait_all(sends);
  sw::barrier(world);
  EXPECT(sw::sendrecv(world, copy, previous, local, next).count == local.size());
  sw::barrier(world);
}

/// Makes and destroys windows of `world` and of a part of it. Large ones release their pages at once, and others when
/// the kept pages overflow or a window shrinks.
void replace_windows(comm& world, unsigned seed) {
  std::optional<comm> part = world.split(world.node().rank() % 2, 0);
  window<char, sw::growth::exact> shrinking{world, 0};
  std::array<window<std::int64_t>, 2> live;
  std::mt19937 random{seed};
  for (std::int64_t step = 1; step <= 40; ++step) {
    window<std::int64_t>& replaced = live.at(random() % live.size());
    replaced = {};
    sw::barrier(world);
    if (random() % 3 == 0) shrinking.shrink_to_fit();
    const std::size_t count = std::array{2000UL, 60000UL, 60000UL, 33 * mebibyte / 8}.at(random() % 4);
    replaced = {random() % 4 == 0 && part ? *part : world, count, sw::uninitialized};
    const std::size_t used_count = std::min<std::size_t>(count, 60000);
    std::ranges::fill(replaced.local().first(used_count), step);
    replaced.sync();
    send_round_trip(world, replaced.local().first(used_count),
                    replaced.segment(replaced.ranks().back()).first(used_count));
    sw::broadcast(world, replaced.local().first(used_count), static_cast<int>(random() % uz(world.size())));
    EXPECT(replaced.local()[used_count - 1] == step);
  }
}

/// The counts of all processes.
pinning_transport::counts run_on_pinning_transport(bool has_memory_hooks) {
  pinning_transport::counts total;
  on_ranks([&](comm& world) {
    EXPECT(world.node_count() == 2 && world.node().size() == 2 && !world.shares_memory(get_off_node_rank(world, 1)));
    const pinning_transport transport{world, has_memory_hooks};
    run_random_windows(world, test_seed(), 60, std::bind_front(send_round_trip, std::ref(world)));
    replace_windows(world, test_seed());
    total = sw::allreduce(world, pinning_transport::get_counts(), [](auto a, auto b) {
      return pinning_transport::counts{a.send_hits + b.send_hits, a.receive_hits + b.receive_hits,
                                       a.stale_send_bytes + b.stale_send_bytes,
                                       a.stale_receive_bytes + b.stale_receive_bytes};
    });
  });
  return total;
}

}  // namespace

TEST_CASE("a pinning transport finds no stale byte under random window programs", "[.][pinning]") {
  const pinning_transport::counts counts = run_on_pinning_transport(true);
  CHECK(counts.send_hits > 100);
  CHECK(counts.receive_hits > 100);
  CHECK(counts.stale_send_bytes == 0);
  CHECK(counts.stale_receive_bytes == 0);
}

TEST_CASE("the same transport finds stale bytes if it ignores discards", "[.][pinning]") {
  const pinning_transport::counts counts = run_on_pinning_transport(false);
  CHECK(counts.stale_send_bytes > 0);
  CHECK(counts.stale_receive_bytes > 0);
}

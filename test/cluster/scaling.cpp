// What the busiest process of a cluster sends, receives and keeps, as the cluster grows.

#include <malloc.h>

#include <algorithm>
#include <array>
#include <map>
#include <mutex>
#include <thread>
#include <tuple>

#include "fabric.hpp"

namespace {

struct counted_call {
  const char* name;
  bool has_block_for_each;  // so its bytes grow with the ranks, in MPI too
  void (*call)(comm&, std::size_t n);
};

std::vector<double> ones(std::size_t n) { return std::vector(n, 1.0); }
std::vector<double> ones_for_each(const comm& c, std::size_t n) { return ones(n * uz(c.size())); }

std::vector<sw::parcel<double>> to_neighbours(const comm& c, const std::vector<double>& data) {
  std::vector<sw::parcel<double>> parcels;
  for (const int distance : {1, c.size() - 1}) parcels.push_back({(c.rank() + distance) % c.size(), data});
  return parcels;
}

// clang-format off
const std::array counted_calls{
  counted_call{"barrier", false, [](comm& c, std::size_t) { sw::barrier(c); }},
  counted_call{"broadcast", false, [](comm& c, std::size_t n) { auto x = ones(n); sw::broadcast(c, x, 3); }},
  counted_call{"reduce", false, [](comm& c, std::size_t n) { EXPECT(sw::reduce(c, ones(n), sw::op::sum, 3).size() <= n); }},
  counted_call{"allreduce", false, [](comm& c, std::size_t n) { EXPECT(sw::allreduce(c, ones(n), sw::op::sum)[0] == c.size()); }},
  counted_call{"iallreduce", false, [](comm& c, std::size_t n) { EXPECT(sw::iallreduce(c, ones(n), sw::op::sum).wait()[0] == c.size()); }},
  counted_call{"inclusive_scan", false, [](comm& c, std::size_t n) { EXPECT(sw::inclusive_scan(c, ones(n), sw::op::sum)[0] == c.rank() + 1); }},
  counted_call{"exclusive_scan", false, [](comm& c, std::size_t n) { EXPECT(sw::exclusive_scan(c, ones(n), sw::op::sum, 0)[0] == c.rank()); }},
  counted_call{"min_max_sum", false, [](comm& c, std::size_t n) { EXPECT(sw::min_max_sum(c, ones(n))[0].sum == c.size()); }},
  counted_call{"exact_sum", false, [](comm& c, std::size_t n) { EXPECT(sw::exact_sum(c, ones(n)) > 0); }},
  counted_call{"replicate", false, [](comm& c, std::size_t n) { EXPECT(sw::replicate(c, ones(n), 3).size() == n); }},
  counted_call{"parcels", false, [](comm& c, std::size_t n) { EXPECT(sw::alltoallv(c, to_neighbours(c, ones(n))).flat().size() == 2 * n); }},
  counted_call{"migration", false, [](comm& c, std::size_t n) {
    window<double, sw::growth::exact> w{c, 0};
    sw::alltoallv(c, to_neighbours(c, ones(n)), w);
    EXPECT(w.local().size() == 2 * n);
  }},
  counted_call{"reduce_scatter", true, [](comm& c, std::size_t n) { EXPECT(sw::reduce_scatter(c, ones_for_each(c, n), sw::op::sum)[0] == c.size()); }},
  counted_call{"gather", true, [](comm& c, std::size_t n) { EXPECT(sw::gather(c, ones(n), 3).empty() == (c.rank() != 3)); }},
  counted_call{"gatherv", true, [](comm& c, std::size_t n) { EXPECT(sw::gatherv(c, ones(n), 3).empty() == (c.rank() != 3)); }},
  counted_call{"allgather", true, [](comm& c, std::size_t n) { EXPECT(sw::allgather(c, ones(n)) == ones_for_each(c, n)); }},
  counted_call{"allgatherv", true, [](comm& c, std::size_t n) { EXPECT(sw::allgatherv(c, ones(n)).flat() == ones_for_each(c, n)); }},
  counted_call{"scatter", true, [](comm& c, std::size_t n) { auto x = ones(n); sw::scatter(c, ones_for_each(c, n), x, 3); }},
  counted_call{"scatterv", true, [](comm& c, std::size_t n) { auto x = ones(n); sw::scatterv(c, ones_for_each(c, n), x, 3); }},
  counted_call{"alltoall", true, [](comm& c, std::size_t n) { EXPECT(sw::alltoall(c, ones_for_each(c, n)) == ones_for_each(c, n)); }},
  counted_call{"alltoallv", true, [](comm& c, std::size_t n) {
    EXPECT(sw::alltoallv(c, sw::blocks{ones_for_each(c, n), std::vector(uz(c.size()), n)}).size() == uz(c.size()));
  }},
  counted_call{"split", true, [](comm& c, std::size_t) { EXPECT(c.split(c.rank() % 2, 0).has_value()); }},
};
// clang-format on

/// The most of any process, for each call on blocks of `n` doubles.
std::map<std::string, traffic_count> busiest(const cluster& shape, std::size_t n) {
  std::map<std::string, traffic_count> most;
  std::mutex mutex;
  on_cluster(shape, [&](comm& world) {
    for (const counted_call& c : counted_calls) {
      take_traffic(world);
      c.call(world, n);
      const traffic_count mine = take_traffic(world);
      const std::scoped_lock guard{mutex};
      traffic_count& m = most[c.name];
      m = {std::max(m.messages, mine.messages), std::max(m.bytes, mine.bytes), std::max(m.most_open, mine.most_open)};
    }
  });
  return most;
}

}  // namespace

// From 8 nodes to 64 a logarithm doubles, and anything linear grows eightfold. 65 nodes need a third level of the tree.
TEST_CASE("short calls take a logarithmic number of messages and bytes", "[.][cluster]") {
  for (const auto& [processes, nodes, has_short_node] :
       {std::tuple{1, 64, false}, {1, 65, false}, {2, 64, false}, {2, 64, true}}) {
    const auto counts_on = [&, each = processes, is_uneven = has_short_node](int count) {
      cluster shape = cluster::of(count, each);
      if (is_uneven) shape.node_of_process.pop_back();
      return busiest(shape, 1);
    };
    const std::size_t growth = nodes == 64 ? 4 : 5;
    const std::map small = counts_on(8);
    const std::map large = counts_on(nodes);
    for (const auto& [name, has_block_for_each, call] : counted_calls) {
      INFO(name << " on " << nodes << " nodes of " << processes);
      CHECK(small.at(name).messages > 0);
      CHECK(large.at(name).messages <= growth * small.at(name).messages);
      // Eight times the blocks, which Bruck's algorithm moves in each round, and which on 8 ranks have no records.
      CHECK(large.at(name).bytes <= (has_block_for_each ? 48 : growth) * small.at(name).bytes);
    }
  }
}

TEST_CASE("longer calls move their data a bounded number of times, with few messages in flight", "[.][cluster]") {
  for (const std::size_t n : {200U, 2000U}) {
    const std::map small = busiest(cluster::of(8), n);
    const std::map large = busiest(cluster::of(64), n);
    for (const auto& [name, has_block_for_each, call] : counted_calls) {
      INFO(name << " of " << n << " doubles");
      CHECK(large.at(name).most_open <= 32);
      CHECK(large.at(name).bytes <= (has_block_for_each ? 24 : 4) * small.at(name).bytes);
      if (!has_block_for_each) CHECK(large.at(name).messages <= 5 * small.at(name).messages);
    }
  }
}

TEST_CASE("making a halo takes the same messages however many are alive", "[.][cluster]") {
  on_cluster(cluster::of(2), [](comm& world) {
    const sw::grid<1> line{world, {8}};
    std::vector<sw::halo<double, backend>> halos;
    const auto count_messages = [&] {
      take_traffic(world);
      halos.push_back(sw::make_halo<double>(world, line));
      return take_traffic(world).messages;
    };
    const std::size_t first_count = count_messages();
    while (halos.size() < 300) EXPECT(count_messages() == first_count);
  });
}

TEST_CASE("a root runs ahead of a late rank, but not without bound", "[.][cluster]") {
  std::atomic<int> made{0};
  on_cluster(cluster::of(2), [&](comm& world) {
    if (world.rank() == 1) {
      while (made < 128) std::this_thread::yield();
      std::this_thread::sleep_for(std::chrono::milliseconds{50});
      EXPECT(made == 128);
    }
    for (int i = 0; i < 1000; ++i) {
      int x = world.rank() == 0 ? i : -1;
      sw::broadcast(world, x, 0);
      EXPECT(x == i);
      made += world.rank() == 0 ? 1 : 0;
    }
  });
}

TEST_CASE("threads that wait for their leader seldom look at the network", "[.][cluster]") {
  on_cluster({{0, 1}, 64}, [](comm& world) {
    const auto start = std::chrono::steady_clock::now();
    take_traffic(world);
    if (world.rank() == 0) std::this_thread::sleep_for(std::chrono::milliseconds{200});
    for (int i = 0; i < 50; ++i) sw::barrier(world);
    const std::size_t looks = take_traffic(world).looks;
    const auto turns = (std::chrono::steady_clock::now() - start) / (64 * std::chrono::microseconds{50});
    EXPECT(looks <= static_cast<std::size_t>(turns) + 2);
  });
}

#if !defined(TEST_WITH_ASAN) && !defined(__SANITIZE_THREAD__)  // those replace malloc
TEST_CASE("a layout takes at most 16 bytes for each rank, and none if it is regular", "[.][cluster]") {
  constexpr int ranks = 1 << 20;
  const auto bytes_of_layout = [](auto node_of, auto origin_of) {
    const auto in_use = [] { return mallinfo2().uordblks + mallinfo2().hblkhd; };
    const std::size_t before = in_use();
    const sw::detail::layout made{ranks, 5,
                                  [&](int rank) { return sw::detail::place{node_of(rank), rank, 0, origin_of(rank)}; }};
    const std::size_t bytes = in_use() - before;
    for (int rank = 0; rank < ranks; rank += 1009) {
      EXPECT(made[rank].origin == origin_of(rank) && made[rank].process == rank);
      EXPECT(node_of(made.rank_at(made.node_of(rank), made.size_of(made.node_of(rank)) - 1)) == node_of(rank));
    }
    return bytes;
  };
  const auto same = [](int rank) { return rank; };
  const auto shuffled = [](int rank) {
    return static_cast<int>((uz(rank) * 748573 + uz(rank) * uz(rank) * 2) % ranks);
  };
  CHECK(bytes_of_layout([](int rank) { return rank / 128; }, same) < 16384);
  CHECK(bytes_of_layout([](int rank) { return rank % 8192; }, same) < 16384);
  CHECK(bytes_of_layout(same, same) < 16384);
  CHECK(bytes_of_layout([&](int rank) { return shuffled(rank) / 3; }, shuffled) <= 16 * uz(ranks));
}
#endif

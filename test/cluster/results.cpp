// What collectives give on clusters of many shapes.

#include <algorithm>
#include <array>
#include <numeric>
#include <random>
#include <shmwin/detail/halo/halo_plan.hpp>

#include "fabric.hpp"
#include "programs.hpp"

namespace {

cluster with_nodes(std::vector<int> node_of_process, int threads = 1) {
  return {std::move(node_of_process), threads, 0};
}

/// Node counts on both sides of each width of a round, with nodes that are equal, uneven and interleaved.
std::vector<cluster> telling_shapes() {
  return {cluster::of(2, 3),
          cluster::of(5),
          cluster::of(9),
          cluster::of(12, 2),
          cluster::of(17),
          cluster::of(67),
          with_nodes({0, 0, 0, 1, 2, 2, 3, 4, 5, 5, 6, 7, 8, 8, 9}),
          with_nodes({0, 1, 2, 0, 1, 2, 0, 1, 2, 0, 1, 2}),
          with_nodes({0, 1, 2, 1, 0}, 2)};
}

double term_of(int rank) {
  return std::array{1e16, 1.0, -1e16, 1.0, 0.1, 3e-5, 7e15}[uz(rank % 7)] * (1 + rank * 0.05);
}

/// The documented tree: eight at a time from the left.
double folded(std::vector<double> terms) {
  for (std::vector<double> sums; terms.size() > 1; terms = std::exchange(sums, {})) {
    for (std::size_t i = 0; i < terms.size(); ++i)
      i % 8 == 0 ? sums.push_back(terms[i]) : void(sums.back() += terms[i]);
  }
  return terms.front();
}

bool all_equal(const std::vector<double>& values, double expected) {
  return std::ranges::all_of(values, [&](double x) { return x == expected; });
}

/// The whole field of a grid after an `accumulate`. Its values depend only on the positions of the blocks.
std::vector<double> accumulate_on_grid(const cluster& shape) {
  std::vector<double> cells(24UZ * 30);
  on_cluster(shape, [&](comm& world) {
    const sw::grid<2> grid{world, {24, 30}, 2, {true, false}};
    const auto [first_row, first_column] = grid.first();
    std::vector<double> field(grid.size());
    for (std::size_t i = 0; double& value : field)
      value = 1 / static_cast<double>(3 + datum(static_cast<int>(first_row * 30 + first_column), i++));
    sw::make_halo<double>(world, grid).accumulate(field, sw::op::sum);
    for (std::size_t i = 0; i < grid.owned()[0]; ++i) {
      for (std::size_t j = 0; j < grid.owned()[1]; ++j)
        cells[(first_row + i) * 30 + first_column + j] = field[(i + 2) * grid.extents()[1] + j + 2];
    }
  });
  return cells;
}

}  // namespace

TEST_CASE("a grid's accumulate gives the same bits on every layout of nodes", "[.][cluster]") {
  const std::vector on_one_node = accumulate_on_grid(cluster::of(1, 12));
  for (const cluster& shape : {cluster::of(2, 6), cluster::of(3, 4), cluster::of(6, 2), with_nodes({0, 1, 0, 1}, 3)})
    CHECK(accumulate_on_grid(shape) == on_one_node);
}

TEST_CASE("random programs agree with a serial model on every shape of cluster", "[.][cluster]") {
  for (unsigned seed = 100 * test_seed(); const cluster& shape : telling_shapes()) {
    ++seed;
    on_cluster(shape, [&](comm& world) { run_random_program(world, seed, 2500 / world.size() + 30, 30000); });
  }
}

TEST_CASE("floating-point bits between nodes do not depend on the length or the root", "[.][cluster]") {
  for (const cluster& shape : telling_shapes()) {
    std::vector<std::vector<double>> by_node(uz(std::ranges::max(shape.node_of_process) + 1));
    for (int rank = 0; rank < shape.ranks(); ++rank) by_node[uz(shape.node_of(rank))].push_back(term_of(rank));
    std::vector<double> node_sums;
    std::ranges::transform(by_node, std::back_inserter(node_sums), folded);
    on_cluster(shape, [&, expected = folded(node_sums)](comm& world) {
      const double term = term_of(world.rank());
      const double inclusive = sw::inclusive_scan(world, term, sw::op::sum);
      const double exclusive = sw::exclusive_scan(world, term, sw::op::sum, 0.3);
      for (const int block : {1, 30, 150000 / world.size() / (1 + world.size() / 16) + 1}) {
        const std::vector in(uz(block * world.size()), term);
        EXPECT(all_equal(sw::allreduce(world, in, sw::op::sum), expected));
        EXPECT(all_equal(sw::reduce(world, in, sw::op::sum, (block + 2) % world.size()), expected));
        EXPECT(all_equal(sw::reduce_scatter(world, in, sw::op::sum), expected));
        EXPECT(all_equal(sw::inclusive_scan(world, in, sw::op::sum), inclusive));
        EXPECT(all_equal(sw::exclusive_scan(world, in, sw::op::sum, 0.3), exclusive));
      }
    });
  }
}

TEST_CASE("data that is longer than a piece arrives whole", "[.][cluster]") {
  for (const cluster& shape : {cluster::of(3), cluster::of(3, 2)}) {
    on_cluster(shape, [](comm& world) {
      const std::size_t block = 700001 / uz(world.size());
      const std::vector<std::int64_t> in = data_of(world.rank(), block * uz(world.size()));
      const auto is_sum = [](const std::vector<std::int64_t>& sums, int ranks, std::size_t first) {
        for (std::size_t i = 0; i < sums.size(); ++i) {
          std::int64_t sum = 0;
          for (int rank = 0; rank < ranks; ++rank) sum += datum(rank, first + i);
          if (sum != sums[i]) return false;
        }
        return true;
      };
      EXPECT(is_sum(sw::allreduce(world, in, sw::op::sum), world.size(), 0));
      EXPECT(is_sum(sw::reduce(world, in, sw::op::sum, world.size() - 1), world.size(), 0));
      EXPECT(is_sum(sw::reduce_scatter(world, in, sw::op::sum), world.size(), uz(world.rank()) * block));
      EXPECT(is_sum(sw::exclusive_scan(world, in, sw::op::sum, 0), world.rank(), 0));
      std::vector copy = in;
      sw::broadcast(world, copy, world.size() - 1);
      EXPECT(copy == data_of(world.size() - 1, in.size()));
    });
  }
}

TEST_CASE("parcels of any length reach their ranks, and windows", "[.][cluster]") {
  for (const cluster& shape : telling_shapes()) {
    on_cluster(shape, [](comm& world) {
      const auto plan_of = [&](int rank) {
        std::mt19937 random{test_seed() + static_cast<unsigned>(rank)};
        std::vector<std::pair<int, std::size_t>> targets(random() % 5);
        for (auto& [to, length] : targets)
          to = static_cast<int>(random() % uz(world.size())), length = random() % (random() % 2 == 0 ? 9 : 9000);
        return targets;
      };
      const std::vector<std::int64_t> data = data_of(world.rank(), 9000);
      std::vector<sw::parcel<std::int64_t>> parcels;
      for (const auto& [to, length] : plan_of(world.rank())) parcels.push_back({to, std::span{data}.first(length)});
      std::vector<std::int64_t> expected;
      for (int from = 0; from < world.size(); ++from) {
        for (const auto& [to, length] : plan_of(from)) {
          if (to == world.rank()) std::ranges::copy(data_of(from, length), std::back_inserter(expected));
        }
      }
      std::vector<std::int64_t> got;
      sw::alltoallv(world, parcels, got);
      EXPECT(got == expected && sw::alltoallv(world, parcels).flat() == expected);
      window<std::int64_t, sw::growth::geometric> w{world, 0};
      sw::alltoallv(world, parcels, w);
      EXPECT(std::ranges::equal(w.local(), expected));

      // On any number of nodes, an output that fits costs no more messages than one that is resized.
      take_traffic(world);
      sw::alltoallv(world, std::array<sw::parcel<std::int64_t>, 0>{}, got);
      sw::barrier(world.node());
      const std::size_t when_resized = take_traffic(world).messages;
      sw::barrier(world.node());
      const std::array ring{sw::parcel{(world.rank() + 1) % world.size(), std::span{data}.first(1)}};
      std::array<std::int64_t, 2> room{};
      sw::alltoallv(world, ring, std::span{room}.first(1));
      sw::barrier(world.node());
      EXPECT(state_of(world).owner.shared->own_ranks.size() > 1 || take_traffic(world).messages == when_resized);
      EXPECT_THROWS("usage_error.*on rank 1 .*has 2 elements",
                    (sw::alltoallv(world, ring, std::span{room}.first(world.rank() == 1 ? 2 : 1)), 0));
    });
  }
}

TEST_CASE("halos and node arrays on a cluster", "[.][cluster]") {
  const cluster threaded{{0, 1, 0, 2}, 2};
  for (const cluster& shape : {cluster::of(13), cluster::of(3, 4), with_nodes({0, 1, 2, 1, 0}, 1), threaded}) {
    on_cluster(shape, [](comm& world) {
      run_random_halos(world, test_seed(), 60);
      check_grids(world, 1);
      for (const std::size_t count : {3U, 20000U}) check_node_arrays(world, count);
    });
  }
}

TEST_CASE("a grid keeps the blocks of a node together, and its halo talks to neighbours only", "[.][cluster]") {
  cluster dealt;
  for (int process = 0; process < 36; ++process) dealt.node_of_process.push_back(process % 9);
  for (const cluster& shape : {cluster::of(9, 4), dealt}) {
    on_cluster(shape, [](comm& world) {
      const sw::grid<2> grid{world, {60, 60}, 1, {true, true}};
      const auto [i, j] = grid.first();
      EXPECT(grid.owned() == std::array<std::size_t, 2>{10, 10} &&
             world.shares_memory(grid.owner_of({i / 20 * 20, j / 20 * 20})));
      auto halo = sw::make_halo<char>(world, grid, sw::faces_only);
      std::vector<char> field(grid.size());
      take_traffic(world);
      halo.exchange(field);
      const traffic_count moved = take_traffic(world);
      EXPECT(moved.messages == 4 && moved.bytes == 40 + 4 * sizeof(sw::detail::round_header));
    });
  }
}

TEST_CASE("communicators split across a cluster", "[.][cluster]") {
  for (const cluster& shape : {cluster::of(12, 2), with_nodes({0, 1, 2, 1, 0}, 2)}) {
    on_cluster(shape, [&](comm& world) {
      const auto key_of = [](int rank) { return static_cast<int>(datum(rank, 0)); };
      comm part = world.split(world.rank() % 3 == 0 ? 0 : 1, key_of(world.rank())).value();
      const std::vector<int> origins = sw::allgather(part, world.rank());
      EXPECT(std::ranges::is_sorted(origins, {}, key_of) && origins[uz(part.rank())] == world.rank());
      for (int rank = 0; rank < part.size(); ++rank)
        EXPECT(part.shares_memory(rank) == (shape.node_of(origins[uz(rank)]) == shape.node_of(world.rank())));
      run_random_program(part, test_seed(), 60, 9000);
    });
  }
}

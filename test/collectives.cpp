// Broadcast, allreduce and allgather, at every length that changes the algorithm.
#include <algorithm>
#include <array>
#include <chrono>
#include <thread>

#include "harness.hpp"

using buffer = std::span<std::int64_t>;

TEST_CASE("broadcast") {
  on_ranks([](comm& world) {
    for (const std::size_t n : telling_lengths) {
      const int root = static_cast<int>(n % uz(world.size()));
      on_all_buffer_kinds(world, n, 0, [&](buffer data, buffer) {
        sw::broadcast(world, data, root);
        EXPECT(std::ranges::equal(data, data_of(root, n)));
      });
    }
  });
}

TEST_CASE("allreduce") {
  on_ranks([](comm& world) {
    for (const std::size_t n : telling_lengths) {
      std::vector<std::int64_t> sum(n);
      for (int rank = 0; rank < world.size(); ++rank) {
        for (std::size_t i = 0; i < n; ++i) sum[i] += datum(rank, i);
      }
      on_all_buffer_kinds(world, n, n, [&](buffer in, buffer out) {
        sw::allreduce(world, in, out, sw::op::sum);
        EXPECT(std::ranges::equal(out, sum));
        EXPECT(sw::allreduce(world, in, sw::op::sum) == sum);
        sw::allreduce(world, in, in, sw::op::sum);
        EXPECT(std::ranges::equal(in, sum));
      });
    }
  });
}

TEST_CASE("allgather") {
  on_ranks([](comm& world) {
    for (const std::size_t n : telling_lengths) {
      std::vector<std::int64_t> all;
      for (int rank = 0; rank < world.size(); ++rank) std::ranges::copy(data_of(rank, n), std::back_inserter(all));
      on_all_buffer_kinds(world, n, all.size(), [&](buffer in, buffer out) {
        sw::allgather(world, in, out);
        EXPECT(std::ranges::equal(out, all));
        EXPECT(sw::allgather(world, in) == all);
        std::ranges::fill(out, 0);
        const buffer own = out.subspan(uz(world.rank()) * n, n);
        std::ranges::copy(in, own.begin());
        sw::allgather(world, own, out);
        EXPECT(std::ranges::equal(out, all));
      });
    }
  });
}

TEST_CASE("outputs that are written past the caches") {
  on_ranks([](comm& world) {
    const std::size_t n = sw::detail::streaming_threshold / 8 + 3;
    const std::vector<std::int64_t> last = data_of(world.size() - 1, n);
    on_all_buffer_kinds(world, n, n, [&](buffer in, buffer out) {
      sw::allreduce(world, in, out, [](std::int64_t, std::int64_t b) { return b; });
      EXPECT(std::ranges::equal(out, last));
      sw::broadcast(world, in, world.size() - 1);
      EXPECT(std::ranges::equal(in, last));
    });
  });
}

TEST_CASE("results have the shape of the input") {
  on_ranks([](comm& world) {
    const int p = world.size();
    EXPECT(sw::allreduce<backend>(world, world.rank(), sw::op::max) == p - 1);
    EXPECT(sw::allreduce(world, std::array{1.0, 2.0}, sw::op::sum) == std::array{1.0 * p, 2.0 * p});
    EXPECT(sw::allgather(world, true) == std::vector(uz(p), true));
    std::vector<std::array<int, 2>> pairs(uz(p));
    sw::allgather(world, std::array{world.rank(), 7}, pairs);
    EXPECT(pairs.back() == std::array{p - 1, 7});
  });
}

TEST_CASE("a root that runs far ahead overwrites nothing") {
  on_ranks([](comm& world) {
    for (int i = 0; i < 2000; ++i) {
      const int root = i / 500 % world.size();
      std::vector<int> data(i % 7 == 0 ? 300 : 1, world.rank() == root ? i : -1);
      sw::broadcast(world, data, root);
      EXPECT(data.front() == i && data.back() == i);
    }
  });
}

TEST_CASE("bad arguments on every rank change nothing, and the ranks go on") {
  on_ranks([](comm& world) {
    std::vector<int> in(4, 1);
    std::vector<int> out(5, 9);
    EXPECT_THROWS("usage_error.*broadcast on rank [0-9]+ at collectives.cpp:[0-9]+: root -1 is not among",
                  sw::broadcast(world, in, -1));
    EXPECT_THROWS("usage_error.*root", sw::broadcast(world, in, world.size()));
    EXPECT_THROWS("usage_error.*output has 5 elements, but the result has 4",
                  sw::allreduce(world, in, out, sw::op::sum));
    EXPECT_THROWS("usage_error.*output has 5", sw::allgather(world, in, out));
    EXPECT_THROWS("usage_error.*overlap",
                  sw::allreduce(world, std::span{out}.first(4), std::span{out}.last(4), sw::op::sum));
    EXPECT(out == std::vector(5, 9));
    EXPECT(sw::allreduce(world, 1, sw::op::sum) == world.size());
  });
}

TEST_CASE("results are the same when the kernel will not copy between processes", "[processes]") {
  for (const bool only_one : {false, true}) {
    on_ranks([&](comm& world) {
      comm& node = world.node();
      const std::vector<std::int64_t> mine = data_of(node.rank(), 50000);
      const bool several_processes = std::ranges::count(asked().node_of, world.node_of(world.rank())) > asked().threads;
      for (int round = 0; round < 3; ++round) {  // the denial comes in the middle of the run
        sw::barrier(world);
        kernel_copies.denied = round > 0 && (!only_one || asked().process == asked().process_of.back());
        sw::barrier(world);
        const std::vector<std::int64_t> all = sw::gather(node, mine, 0);
        EXPECT(sw::scatter(node, all, 0) == mine);
        std::vector<std::int64_t> copy = mine;
        sw::broadcast(node, copy, node.size() - 1);
        EXPECT(copy == data_of(node.size() - 1, 50000));
        const int before = (node.rank() + node.size() - 1) % node.size();
        for (int turn = 0; turn < node.size(); ++turn) {
          sw::barrier(node);
          sw::request<> sent;
          if (turn == node.rank()) {
            // The kernel is asked only while the sender is outside the library.
            sent = sw::isend(node, mine, (turn + 1) % node.size());
            std::this_thread::sleep_for(std::chrono::milliseconds{20});
          }
          if (turn == before)
            EXPECT(sw::recv(node, copy, before).count == copy.size() && copy == data_of(before, 50000));
        }
      }
      EXPECT(!several_processes || kernel_copies.attempts > 0);
    });
    kernel_copies.denied = false;
  }
}

// Starting ranks, and what they know of each other.
#include <algorithm>
#include <atomic>
#include <chrono>
#include <ctime>
#include <thread>

#include "harness.hpp"

using namespace std::chrono_literals;

TEST_CASE("ranks know which node every rank is on") {
  on_ranks([](comm& world) {
    const std::vector<int>& nodes = asked().node_of;
    const int here = nodes[uz(world.rank())];
    EXPECT(asked().is_here(world.rank()));
    std::vector<int> near;
    for (int rank = 0; rank < world.size(); ++rank) {
      EXPECT(world.node_of(rank) == nodes[uz(rank)]);
      EXPECT(world.shares_memory(rank) == (nodes[uz(rank)] == here));
      if (world.shares_memory(rank)) near.push_back(rank);
    }
    comm& node = world.node();
    EXPECT(sw::allgather(node, world.rank()) == near);
    EXPECT(near[uz(node.rank())] == world.rank());
    EXPECT(node.node_count() == 1 && &node.node() == &node);
    EXPECT_THROWS("usage_error.*rank -1 is not among", world.node_of(-1));
    EXPECT_THROWS("usage_error", world.shares_memory(world.size()));
  });
}

TEST_CASE("a program's own threads join a group") {
  sw::thread_group group{asked_backend()};
  REQUIRE(group.size() == asked().threads);
  CHECK(&group.join(0) == &group.join(0));
  CHECK_THROWS_AS(group.join(group.size()), sw::usage_error);
  for (int region = 0; region < 2; ++region) {  // other threads each time
    std::vector<int> counts(uz(group.size()));
    {
      std::vector<std::jthread> threads;
      threads.reserve(counts.size());
      for (int i = 0; i < group.size(); ++i) {
        threads.emplace_back([&, i] { counts[uz(i)] = sw::allreduce(group.join(i), 1, sw::op::sum); });
      }
    }
    CHECK(counts == std::vector(counts.size(), asked().ranks()));
  }
}

TEST_CASE("an implausible number of threads is refused") {
  for (const int threads : {0, -1, 0x44000000}) {
    CHECK_MATCHES(thrown_by([&] { sw::run(sw::backend::thread{threads}, [](auto&) {}); }),
                  "usage_error.*from 1 to 1024");
  }
}

TEST_CASE("a communicator can be moved, and says so if used afterwards") {
  on_ranks([](comm& world) {
    comm& node = world.node();
    comm moved = std::move(world);
    EXPECT(&moved.node() == &node);
    EXPECT(sw::allreduce(moved, 1, sw::op::sum) == asked().ranks());
    EXPECT_THROWS("usage_error.*moved from", sw::barrier(world));  // NOLINT(bugprone-use-after-move)
  });
}

TEST_CASE("no rank leaves a barrier before all have entered it") {
  on_ranks([](comm& world) {
    window<int> rounds{world, 1};
    for (int round = 1; round <= 10000 / std::max(1, world.size() / 8); ++round) {
      std::atomic_ref{rounds.local()[0]}.store(round, std::memory_order_relaxed);
      sw::barrier(round % 50 == 0 ? world : world.node());
      for (int& theirs : rounds.all()) {
        const int seen = std::atomic_ref{theirs}.load(std::memory_order_relaxed);
        EXPECT(seen == round || seen == round + 1);
      }
    }
  });
}

TEST_CASE("ranks that wait long fall asleep, and are woken by what they wait for") {
  on_ranks([](comm& world) {
    comm& node = world.node();
    const auto with_sleepers = [&](const std::function<void()>& call) {
      const auto& sleepers = state_of(world).self().sleepers();
      sw::barrier(node);
      if (node.rank() == 0) {
        do std::this_thread::sleep_for(50ms);
        while (sleepers.load() + 1 < uz(node.size()));
        std::this_thread::sleep_for(200ms);  // for the last of them to enter the kernel
      }
      sleeps_until_woken = node.rank() != 0;
      call();
      EXPECT(!std::exchange(sleeps_until_woken, false));
    };
    with_sleepers([&] { EXPECT(sw::allreduce(node, 1, sw::op::sum) == node.size()); });
    with_sleepers([&] {
      for (int rank = 1; node.rank() == 0 && rank < node.size(); ++rank) sw::send(node, rank, rank);
      EXPECT(node.rank() == 0 || sw::recv_message<int>(node, 0).values == std::vector{node.rank()});
    });
  });
}

TEST_CASE("ranks start where getrandom is denied") {
  static_cast<void>(asked());
  getrandom_is_denied = true;
  CHECK(sw::detail::random_token() != sw::detail::random_token());
  on_ranks([](comm& world) {
    const window<int, sw::growth::stable> sparse{world, 1, sw::growth::stable{std::size_t{1} << 34U}};
    EXPECT(sw::allreduce(world, sparse.local().size(), sw::op::sum) == uz(world.size()));
  });
  getrandom_is_denied = false;
}

TEST_CASE("MPI's windows need not start as zeros", "[processes]") {
  static_cast<void>(asked());
  dirty_mpi_windows = true;
  on_ranks([](comm& world) {
    const window<int> w{world, 1000};
    int got = -1;
    sw::sendrecv(world, w.local().back(), (world.rank() + 1) % world.size(), got, sw::any_source);
    EXPECT(got == 0 && sw::node_memory(world).used == w.all().size_bytes());
  });
  dirty_mpi_windows = false;
}

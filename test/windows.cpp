// Fixed and growable windows.
#include <algorithm>
#include <atomic>
#include <numeric>

#include "harness.hpp"

using sw::growth::geometric;

TEST_CASE("a fixed window's segments lie back to back, value-initialised") {
  on_ranks([](comm& world) {
    struct defaulted {
      int x = 7;
    };
    for (const std::size_t scale : {1U, 5000U}) {
      const auto count_of = [&](int rank) { return uz(rank % 3) * scale; };
      window<defaulted> w{world, count_of(world.rank())};
      EXPECT(std::ranges::all_of(w.all(), [](defaulted d) { return d.x == 7; }));
      w.sync();
      std::ranges::fill(w.local(), defaulted{world.rank()});
      w.sync();
      EXPECT(std::ranges::equal(w.ranks(), sw::allgather(world.node(), world.rank())));
      std::size_t at = 0;
      for (const int rank : w.ranks()) {
        EXPECT(w.offset(rank) == at && w.segment(rank).data() == w.all().data() + at);
        EXPECT(w.segment(rank).size() == count_of(rank));
        EXPECT(std::ranges::all_of(w.segment(rank), [&](defaulted d) { return d.x == rank; }));
        at += count_of(rank);
      }
      EXPECT(w.all().size() == at);
    }
  });
}

TEST_CASE("a segment of another node, or of no rank, is refused") {
  on_ranks([](comm& world) {
    const auto w = sw::make_window<int>(world, 1);
    static_assert(std::same_as<decltype(w.segment(0)), std::span<const int>>);
    EXPECT_THROWS("usage_error.*rank -1 is not among", w.segment(-1));
    EXPECT_THROWS("usage_error", w.segment(world.size()));
    for (int rank = 0; rank < world.size(); ++rank) {
      EXPECT_THROWS(world.shares_memory(rank) ? "nothing" : "usage_error.*is on node", w.segment(rank));
    }
  });
}

TEST_CASE("a window on node() counts ranks as node() does") {
  on_ranks([](comm& world) {
    window<int, geometric> w{world.node(), 0};
    w.append(world.node().rank());
    for (int rank = 0; rank < world.node().size(); ++rank)
      EXPECT(w.ranks()[uz(rank)] == rank && w.segment(rank)[0] == rank);
  });
}

TEST_CASE("appends are seen by all, and seldom move the data") {
  on_ranks([](comm& world) {
    window<std::int64_t, geometric> w{world, 0};
    const auto step_of = [](int rank) { return uz(rank % 3) * 150; };
    const std::vector<std::int64_t> all = data_of(world.rank(), 200 * step_of(world.rank()));
    int moves = 0;
    for (std::size_t i = 0; i < 200; ++i) {
      const std::size_t before = w.capacity();
      w.append(std::span{all}.subspan(w.local().size(), step_of(world.rank())));
      moves += w.capacity() != before ? 1 : 0;
    }
    w.append({});
    EXPECT(moves <= 9);
    for (const int rank : w.ranks()) EXPECT(std::ranges::equal(w.segment(rank), data_of(rank, 200 * step_of(rank))));
  });
}

TEST_CASE("after a resize down and up, the tail is value-initialised") {
  on_ranks([](comm& world) {
    for (const std::size_t n : {10U, 50000U}) {
      window<int, geometric> w{world, n};
      std::ranges::fill(w.local(), 5);
      w.resize(3);
      w.resize(n);
      for (const int rank : w.ranks()) EXPECT(std::reduce(w.segment(rank).begin(), w.segment(rank).end()) == 15);
      w.sync();
    }
  });
}

TEST_CASE("a segment stays readable until the last rank has destroyed the window") {
  on_ranks([](comm& world) {
    window<int> w{world, 100000};
    std::ranges::fill(w.local(), 3);
    w.sync();
    const bool stays = world.node().rank() == world.node().size() - 1;
    window<int> kept = stays ? std::move(w) : window<int>{};
    w = {};
    EXPECT(w.local().empty() && w.all().empty() && w.ranks().empty());
    EXPECT_THROWS("usage_error.*empty", w.sync());
    const window<int> next{world, 100000};
    EXPECT(kept.all().empty() != stays && std::ranges::all_of(kept.all(), [](int x) { return x == 3; }));
  });
}

TEST_CASE("a window may outlive its run, but takes no more calls") {
  std::vector<window<int>> kept(uz(asked().ranks()));
  on_ranks([&](comm& world) { (kept[uz(world.rank())] = window<int>{world, 1}).local()[0] = 42; });
  for (window<int>& w : kept) {
    if (w.local().empty()) continue;
    CHECK(w.all().back() == 42);
    CHECK_MATCHES(thrown_by([&] { w.sync(); }), "usage_error.*after its run has ended");
  }
}

TEST_CASE("a size that overflows on one rank is refused on all") {
  on_ranks([](comm& world) {
    const std::size_t count = world.node().rank() == 0 ? SIZE_MAX / 4 : 1;
    EXPECT_THROWS("usage_error.*overflow", window<double>{world, count});
    EXPECT_THROWS("usage_error.*overflow", window<double, geometric>{world, count});
    window<double, geometric> w{world, 2};
    EXPECT_THROWS("usage_error.*overflow", w.resize(count));
    EXPECT_THROWS("memory_error.*out of memory", w.resize(count / 1024));
    EXPECT(w.local().size() == 2);
  });
}

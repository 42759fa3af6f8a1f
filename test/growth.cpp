// The growth policies, appends to peers, and pushes.
#include <algorithm>
#include <numeric>
#include <random>
#include <thread>

#include "programs.hpp"

namespace {

namespace growth = sw::growth;

struct by_hundreds {
  [[nodiscard]] static std::size_t next_capacity(std::size_t /*capacity*/, std::size_t needed) {
    return (needed + 99) / 100 * 100;
  }
};

struct too_little {
  [[nodiscard]] static std::size_t next_capacity(std::size_t capacity, std::size_t /*needed*/) { return capacity; }
};

template <class Check>
void for_each_policy(Check check) {
  check(growth::exact{});
  check(growth::geometric{});
  check(growth::stable{1U << 22U});
  check(by_hundreds{});
}

/// Every member draws the same numbers, and so knows what all do.
template <class Growth>
class window_model {
 public:
  window_model(comm& world, Growth policy, unsigned seed)
      : world_(world), random_(seed), window_(world, 0, policy), model_(window_.ranks().size()) {}

  void step(const segment_user& use_segments) {
    const std::size_t action = below(8);
    if constexpr (sw::stable_growth<Growth>) {
      if (action != 0 && below(3) == 0) push();
    }
    if (action == 0) {
      resize();
    } else if (action == 1) {
      window_.shrink_to_fit();
    } else if (action == 2) {
      reserve();
    } else {
      append(action == 3);
    }
    if (use_segments) use_segments(window_.local(), window_.segment(window_.ranks()[below(model_.size())]));
    EXPECT(window_.capacity() >= window_.local().size());
    for (std::size_t m = 0; m < model_.size(); ++m)
      EXPECT(std::ranges::equal(window_.segment(window_.ranks()[m]), model_[m]));
  }

 private:
  std::size_t below(std::size_t n) { return random_() % n; }
  std::size_t length() { return below(4) == 0 ? below(below(4) == 0 ? 40000 : 6000) : below(5); }
  [[nodiscard]] bool is_me(std::size_t m) const { return window_.ranks()[m] == world_.rank(); }

  void resize() {
    std::size_t mine = 0;
    for (std::size_t m = 0; m < model_.size(); ++m) {
      model_[m].resize(length());
      if (is_me(m)) mine = model_[m].size();
    }
    window_.resize(mine);
  }

  void reserve() {
    const std::size_t count = length() * uz(world_.rank() % 3);
    window_.reserve(count);
    EXPECT(window_.capacity() >= count);
  }

  /// One pusher to a segment, so that the order is known.
  void push() {
    for (std::vector<std::int64_t>& segment : model_) {
      const std::vector<std::int64_t> data = data_of(static_cast<int>(below(99)), length());
      if (is_me(below(model_.size())))
        window_.push(window_.ranks()[static_cast<std::size_t>(&segment - model_.data())], data);
      segment.insert(segment.end(), data.begin(), data.end());
    }
  }

  void append(bool all_to_their_own) {
    std::vector<std::vector<std::int64_t>> kept;
    std::vector<sw::parcel<std::int64_t>> mine;
    for (std::size_t m = 0; m < model_.size(); ++m) {
      for (std::size_t parcels = all_to_their_own ? 1 : below(3); parcels > 0; --parcels) {
        const std::size_t target = all_to_their_own ? m : below(model_.size());
        std::vector<std::int64_t> data = data_of(static_cast<int>(below(99)), length());
        model_[target].insert(model_[target].end(), data.begin(), data.end());
        if (is_me(m)) mine.push_back({window_.ranks()[target], kept.emplace_back(std::move(data))});
      }
    }
    if (mine.size() != 1) {
      mine.empty() ? window_.append({}) : window_.append_to(mine);
    } else {
      mine[0].rank == world_.rank() ? window_.append(mine[0].data) : window_.append_to(mine[0].rank, mine[0].data);
    }
  }

  comm& world_;
  std::mt19937 random_;
  window<std::int64_t, Growth> window_;
  std::vector<std::vector<std::int64_t>> model_;
};

}  // namespace

void run_random_windows(comm& world, unsigned seed, int calls, const segment_user& use_segments) {
  for_each_policy([&](auto policy) {
    window_model model{world, policy, seed};
    for (int call = 0; call < calls; ++call) model.step(use_segments);
  });
}

TEST_CASE("random window calls agree with vectors", "[random][pages]") {
  on_ranks([](comm& world) {
    run_random_windows(world, test_seed(), 150);
    sw::barrier(world);
    EXPECT(sw::node_memory(world).used == 0);
  });
}

TEST_CASE("each policy chooses its capacity") {
  on_ranks([](comm& world) {
    const auto after_three_appends = [&](auto policy) {
      auto w = sw::make_window<int>(world, 0, policy);
      for (int i = 0; i < 3; ++i) w.append({1, 2, 3});
      EXPECT(w.local().size() == 9 && w.local().back() == 3);
      const std::size_t grown = w.capacity();
      w.shrink_to_fit();
      EXPECT(w.capacity() == (sw::stable_growth<decltype(policy)> ? grown : 9));
      return grown;
    };
    EXPECT(after_three_appends(growth::exact{}) == 9);
    EXPECT(after_three_appends(growth::geometric{}) == 12);
    EXPECT(after_three_appends(growth::stable{50}) == 50);
    EXPECT(after_three_appends(by_hundreds{}) == 100);
    EXPECT(after_three_appends(too_little{}) == 9);
  });
}

TEST_CASE("odd sizes and large alignments hold in every process, through growth") {
  struct alignas(128) wide {
    char c;
    bool operator==(const wide&) const = default;
  };
  struct alignas(1024) wider {
    char c;
    bool operator==(const wider&) const = default;
  };
  on_ranks([](comm& world) {
    const auto check = [&]<class T>(T mine, auto of) {
      const auto count_of = [](int rank) { return std::array<std::size_t, 3>{1, 3, 7}[uz(rank % 3)]; };
      window<T, growth::exact> w{world, count_of(world.rank()), sw::uninitialized};
      std::ranges::fill(w.local(), mine);
      for (std::size_t added = 1; added <= 30; ++added) {
        w.append(mine);
        for (const int rank : w.ranks()) {
          EXPECT(reinterpret_cast<std::uintptr_t>(w.segment(rank).data()) % std::max<std::size_t>(alignof(T), 64) == 0);
          EXPECT(std::ranges::equal(w.segment(rank), std::vector(count_of(rank) + added, T{of(rank)})));
        }
      }
      EXPECT(reinterpret_cast<std::uintptr_t>(window<T>{world, 1}.all().data()) % alignof(T) == 0);
    };
    const auto letter = [](int rank) { return static_cast<char>('a' + rank % 26); };
    check(letter(world.rank()), letter);
    check(wide{letter(world.rank())}, letter);
    check(wider{letter(world.rank())}, letter);
  });
}

TEST_CASE("all segments may be empty, grow, and be empty again") {
  on_ranks([](comm& world) {
    const window<int> none{world, 0};
    EXPECT(none.all().empty() && none.offset(world.rank()) == 0);
    for_each_policy([&](auto policy) {
      auto w = sw::make_window<int>(world, 0, policy);
      w.resize(world.rank() % 2 == 0 ? 0 : 5);
      for (const int rank : w.ranks()) EXPECT(w.segment(rank).size() == (rank % 2 == 0 ? 0 : 5));
      w.resize(0, sw::uninitialized);
      w.shrink_to_fit();
      for (const int rank : w.ranks()) EXPECT(w.segment(rank).empty());
      EXPECT(sw::node_memory(world).used == 0);
      w.sync();
    });
  });
}

TEST_CASE("a span of the window itself can be appended while it moves") {
  on_ranks([](comm& world) {
    for_each_policy([&](auto policy) {
      auto w = sw::make_window<std::int64_t>(world, 17000, policy);
      const auto after = [&](int rank) {
        return rank == w.ranks().back() ? w.ranks().front() : *std::ranges::upper_bound(w.ranks(), rank);
      };
      std::ranges::copy(data_of(world.rank(), 17000), w.local().begin());
      w.append(w.segment(after(world.rank())));
      w.append(w.local());
      for (const int rank : w.ranks()) {
        for (std::size_t part = 0; part < 4; ++part) {
          EXPECT(std::ranges::equal(w.segment(rank).subspan(part * 17000, 17000),
                                    data_of(part % 2 == 0 ? rank : after(rank), 17000)));
        }
      }
    });
  });
}

TEST_CASE("appends to one segment land in rank order, its owner's among them") {
  on_ranks([](comm& world) {
    window<int, growth::geometric> w{world, 0};
    w.reserve(1000);
    const int target = w.ranks()[w.ranks().size() / 2];
    world.rank() == target ? w.append(target) : w.append_to(target, world.rank());
    EXPECT(std::ranges::equal(w.segment(target), w.ranks()));
    const std::vector<int> two{7, 8};
    w.append_to({sw::parcel{target, two}, sw::parcel{world.rank(), std::span{two}.first(0)}});
    EXPECT(w.segment(target).size() == 3 * w.ranks().size());
    EXPECT_THROWS("usage_error.*rank -3 is not among", w.append_to(world.rank() == target ? -3 : target, 1));
    EXPECT(w.segment(target).size() == 3 * w.ranks().size());
  });
}

TEST_CASE("repartition moves the boundaries, up to the original total") {
  on_ranks([](comm& world) {
    window<int> w{world, 4};
    const std::size_t total = w.all().size();
    const bool last = world.rank() == w.ranks().back();
    if (last) std::iota(w.all().begin(), w.all().end(), 0);
    w.repartition(1);
    EXPECT(w.all().size() == total / 4 && w.local()[0] == world.node().rank());
    EXPECT_THROWS("usage_error.*repartition to", w.repartition(last ? total + 1 : 0));
    EXPECT_THROWS("usage_error.*overflow", w.repartition(SIZE_MAX));
    EXPECT(w.local().size() == 1);
    w.repartition(last ? total : 0);
    EXPECT(w.offset(w.ranks().back()) == 0 && uz(w.all().back()) == total - 1);
  });
}

TEST_CASE("pushes land whole, and data never moves") {
  on_ranks([](comm& world) {
    constexpr int pushes = 3000;
    window<int, growth::stable> w{world, 1, growth::stable{std::size_t{1} << 32U}};
    const int target = w.ranks().back();
    const int* const start = w.segment(target).data();
    const auto push_half = [&](int half) {
      for (int i = half; i < pushes; i += 2) w.push(target, {world.rank(), i, world.rank() + i});
    };
    {
      const std::jthread other{push_half, 1};
      push_half(0);
    }
    EXPECT(w.segment(target).size() == 1);
    EXPECT_THROWS("usage_error.*resize would lose .* pushed", w.resize(1));
    w.sync();
    const std::span all = w.segment(target).subspan(1);
    EXPECT(w.segment(target).data() == start && all.size() == w.ranks().size() * 3 * pushes);
    std::vector<int> sums(uz(world.size()));
    for (std::size_t i = 0; i < all.size(); i += 3) {
      EXPECT(all[i] + all[i + 1] == all[i + 2]);
      sums[uz(all[i])] += all[i + 1];
    }
    for (const int rank : w.ranks()) EXPECT(sums[uz(rank)] == pushes * (pushes - 1) / 2);
  });
}

TEST_CASE("pushes that come while others are in an append land before it") {
  on_ranks([](comm& world) {
    window<int, growth::stable> w{world, 0, growth::stable{1000}};
    w.reserve(100);
    const int first = w.ranks().front();
    const bool is_late = world.rank() == w.ranks().back();
    for (const bool is_refused : {false, true}) {
      w.append(1);
      if (is_late) std::this_thread::sleep_for(std::chrono::milliseconds{5});
      if (is_late) w.push(first, {2, 3, 4});
      if (is_refused) EXPECT_THROWS("usage_error.*rank -1", w.append_to(is_late ? -1 : world.rank(), {8, 9}));
      w.append({5, 6});
      w.append(7);
      for (const int rank : w.ranks()) {
        EXPECT(std::ranges::equal(w.segment(rank),
                                  rank == first ? std::vector{1, 2, 3, 4, 5, 6, 7} : std::vector{1, 5, 6, 7}));
      }
      w.resize(0);
    }
  });
}

TEST_CASE("a stable segment refuses to pass its maximum, and loses nothing") {
  on_ranks([](comm& world) {
    EXPECT_THROWS("memory_error.*stable\\{4\\}", window<int, growth::stable>{world, 5, growth::stable{4}});
    window<int, growth::stable> w{world, 2, growth::stable{4}};
    w.push(world.rank(), 7);
    EXPECT_THROWS("memory_error.*would have 5 elements", w.push(world.rank(), {8, 9}));
    EXPECT_THROWS("usage_error", w.push(-1, 1));
    EXPECT_THROWS("memory_error", w.append(std::vector(world.node().rank() == 0 ? 2U : 1U, 5)));
    w.append(8);
    EXPECT(std::ranges::equal(w.local(), std::array{0, 0, 7, 8}));
  });
}

// Buffers in a window that several ranks pass to one call.
#include <algorithm>

#include "harness.hpp"

namespace {

[[maybe_unused]] std::int64_t sum_over_ranks(int ranks, std::size_t i) {
  std::int64_t sum = 0;
  for (int rank = 0; rank < ranks; ++rank) sum += datum(rank, i);
  return sum;
}

}  // namespace

#ifndef __SANITIZE_THREAD__  // several ranks store the same values at once, which it reports
TEST_CASE("ranks may share an output in which all would write the same") {
  on_ranks([](comm& world) {
    const int p = world.size();
    for (const std::size_t n : {1U, 15U, 513U, 4097U, 70001U}) {
      window<std::int64_t> w{world, world.node().rank() == 0 ? n * uz(p) : 0};
      const std::span one = w.all().first(n);
      const std::vector<std::int64_t> mine = data_of(world.rank(), n);
      const auto then = [&](const std::function<bool()>& holds) {
        sw::barrier(world);
        EXPECT(holds());
        sw::barrier(world);
        if (world.node().rank() == 0) std::ranges::fill(w.all(), 0);
        sw::barrier(world);
      };
      const auto is_gathered = [&] {
        return std::ranges::all_of(std::views::iota(0, p), [&](int rank) {
          return std::ranges::equal(w.all().subspan(uz(rank) * n, n), data_of(rank, n));
        });
      };

      sw::allreduce(world, mine, one, sw::op::sum);
      then([&] {
        return std::ranges::equal(one, std::views::iota(std::size_t{0}, n), {}, {},
                                  [&](std::size_t i) { return sum_over_ranks(p, i); });
      });
      if (world.rank() == p - 1) std::ranges::copy(mine, one.begin());
      sw::broadcast(world, one, p - 1);
      then([&] { return std::ranges::equal(one, data_of(p - 1, n)); });
      sw::allgather(world, mine, w.all());
      then(is_gathered);
      sw::allgatherv(world, mine, w.all());
      then(is_gathered);
      const std::span own = w.all().subspan(uz(world.rank()) * n, n);
      std::ranges::copy(mine, own.begin());
      sw::iallgather(world, own, w.all()).wait();
      then(is_gathered);
    }
  });
}
#endif

TEST_CASE("any other output that another rank uses is an error", "[fails][peers]") {
  using shared = window<std::int64_t>;
  const auto sum = sw::op::sum;
  const auto next = [](const comm& world) { return (world.rank() + 1) % world.size(); };
  const std::vector<std::function<void(comm&, shared&)>> calls{
      [&](comm& world, shared& w) { sw::allreduce(world, w.all(), w.all(), sum); },
      [&](comm& world, shared& w) { sw::iallreduce(world, w.all(), w.all(), sum).wait(); },
      [&](comm& world, shared& w) { sw::allreduce(world, w.local(), w.segment(next(world)), sum); },
      [&](comm& world, shared& w) { sw::inclusive_scan(world, data_of(0, w.local().size()), w.segment(0), sum); },
      [&](comm& world, shared& w) { sw::reduce_scatter(world, data_of(0, w.all().size()), w.segment(0), sum); },
      [&](comm& world, shared& w) { sw::scatter(world, data_of(0, w.all().size()), w.segment(1), 0); },
      [&](comm& world, shared& w) { sw::alltoall(world, data_of(0, w.all().size()), w.all()); },
      [&](comm& world, shared& w) { sw::broadcast(world, w.all().subspan(uz(world.rank()), w.local().size()), 0); }};
  for (const std::size_t n : {2U, 50000U}) {
    for (const auto& call : calls) {
      CHECK_MATCHES(error_of([&](comm& world) {
                      shared w{world, n};
                      call(world, w);
                    }),
                    "the buffers of ranks [0-9]+ and [0-9]+ overlap in a window.* at overlap.cpp:[0-9]+");
    }
  }
}

TEST_CASE("all ranges of a call are checked, however many there are", "[.][many ranges]") {
  // The ranks' blocks are interleaved in the first segment, or each lie in their own with gaps.
  const auto exchange = [](bool is_interleaved, bool has_collision) {
    return error_of([=](comm& world) {
      const std::size_t p = uz(world.size());
      window<int> shared{world, 2 * p * p};
      std::vector<std::size_t> offsets(p);
      for (std::size_t i = 0; i < p; ++i)
        offsets[i] = is_interleaved ? 2 * (i * p + uz(world.rank())) : shared.offset(world.rank()) + 2 * i;
      if (has_collision && world.rank() == 1) offsets.back() = is_interleaved ? 2 * (p - 1) * p : 2 * (p - 1);
      const std::vector ones(p, 1);
      sw::ialltoallv(world, sw::blocks{std::vector(p, world.rank()), ones}, sw::blocks{shared.all(), ones, offsets})
          .wait();
      for (int rank = 0; const std::size_t offset : offsets) EXPECT(shared.all()[offset] == rank++);
    });
  };
  REQUIRE(asked().ranks() > 60);
  for (const bool is_interleaved : {false, true}) {
    CHECK(exchange(is_interleaved, false) == "nothing");
    CHECK_MATCHES(exchange(is_interleaved, true), "the buffers of ranks 0 and 1 overlap in a window");
  }
}

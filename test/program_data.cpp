// Data as programs have it: strings, pairs, arrays as elements, and communicators that are const or global.
#include <algorithm>
#include <cmath>
#include <limits>
#include <memory>
#include <random>
#include <string>
#include <tuple>
#include <utility>
#include <valarray>

#include "programs.hpp"

namespace {

using located = std::pair<double, long>;
using force = std::array<double, 3>;

static_assert(sw::value<located> && sw::shareable<std::tuple<int, located, force>> &&
              sw::buffer<std::array<located, 2>>);
static_assert(!sw::value<std::pair<int, std::string>> && !sw::value<std::pair<int, int*>> &&
              !sw::value<std::tuple<int&>>);
static_assert(sw::resizable<std::string&> && !sw::resizable<std::span<int>> && !sw::resizable<std::vector<bool>&>);
struct named_request : sw::request<> {};
static_assert(sw::request_range<std::vector<named_request>> && !sw::request_range<const std::vector<sw::request<>>>);
static_assert(!sw::operation_on<sw::op::sum_t, located> && !sw::operation_on<sw::op::bit_or_t, force>);

std::string letters_of(int rank, std::size_t count) {
  std::string all;
  for (const std::int64_t x : data_of(rank, count)) all += static_cast<char>('a' + x % 26);
  return all;
}

}  // namespace

void run_random_tables(comm& world, unsigned seed) {
  std::mt19937 random{seed};
  const int root = static_cast<int>(random() % uz(world.size()));
  std::vector<std::string> rows(random() % 20);
  for (std::string& row : rows) row = letters_of(root, random() % (std::size_t{2} << random() % 17));
  for (const std::string& row : rows) {
    std::string got = world.rank() == root ? row : "left over";
    random() % 2 == 0 ? sw::broadcastv(world, got, root) : void(sw::ibroadcastv(world, got, root).wait());
    EXPECT(got == row);
  }
  const auto names = sw::replicate(world, world.rank() == root ? rows : std::vector<std::string>{}, root);
  EXPECT(std::ranges::equal(names, rows, std::ranges::equal));
  const auto write_all = [&](auto& out) {
    for (const std::string& row : rows) out.append(row);
  };
  EXPECT(std::ranges::equal(sw::replicate<char>(world, write_all, root), names.flat()));
  const int distance = std::abs(world.rank() - root);
  EXPECT(sw::allreduce(world, std::pair{distance, world.rank()}, sw::op::min) == std::pair{0, root});
}

TEST_CASE("random strings reach every rank and every table", "[random]") {
  on_ranks([](comm& world) {
    for (unsigned i = 0; i < 4; ++i) run_random_tables(world, 4 * test_seed() + i);
  });
}

TEST_CASE("broadcastv gives any container the root's length", "[wide]") {
  on_ranks([](const comm& world) {
    const int root = world.size() - 1;
    const std::vector<std::size_t> lengths{1, 0, 40, 41, 504, 505, 20001, 300001, 7};
    std::string deck = "something else";
    std::vector<std::int64_t> numbers(3);
    for (const std::size_t n : world.size() <= 16 ? lengths : std::vector<std::size_t>{41}) {
      if (world.rank() == root) deck = letters_of(root, n), numbers = data_of(root, n);
      sw::request<> pending = sw::ibroadcastv(world, numbers, root);
      sw::broadcastv(world, deck, root);
      pending.wait();
      EXPECT(deck == letters_of(root, n) && numbers == data_of(root, n));
    }
    std::valarray<int> sevens(world.rank() == 0 ? 7 : 0, world.rank() % 2 == 0 ? 3 : 9);
    sw::broadcastv(world, sevens, 0);
    EXPECT(sevens.size() == 3 && sevens.sum() == 21);
    EXPECT_THROWS("usage_error: shmwin: broadcastv .*root -1 is not among", sw::broadcastv(world, deck, -1));
  });
}

TEST_CASE("the v calls resize strings") {
  on_ranks([](const comm& world) {
    const int root = world.size() - 1;
    for (const std::size_t n : {0U, 3U, 50001U}) {
      std::string expected;
      std::vector<std::size_t> counts;
      for (int rank = 0; rank < world.size(); ++rank)
        expected += letters_of(rank, counts.emplace_back(n * uz(rank % 3)));
      const std::string mine = letters_of(world.rank(), counts[uz(world.rank())]);
      std::array<std::string, 4> out{"a", "b", "", "d"};
      sw::allgatherv(world, mine, out[0]);
      sw::igatherv(world, mine, out[1], root).wait();
      sw::scatterv(world, sw::blocks{expected, counts}, out[2], root);
      sw::alltoallv(world, std::array{sw::parcel{root, mine}}, out[3]);
      EXPECT(out ==
             std::array{expected, world.rank() == root ? expected : "b", mine, world.rank() == root ? expected : ""});
    }
  });
}

TEST_CASE("the minimum of pairs is MINLOC") {
  on_ranks([](const comm& world) {
    const int root = world.size() - 1;
    const auto pair_of = [](int rank, std::size_t i) { return located{datum(rank, i) % 3, -(1L << 40) * rank}; };
    for (const std::size_t n : {0U, 1U, 30001U}) {
      std::vector<located> mine(n);
      std::vector<located> least(n, {9, 0});
      for (std::size_t i = 0; i < n; ++i) {
        mine[i] = pair_of(world.rank(), i);
        for (int rank = 0; rank < world.size(); ++rank) least[i] = std::min(least[i], pair_of(rank, i));
      }
      EXPECT(sw::allreduce(world, mine, sw::op::min) == least);
      EXPECT(sw::ireduce(world, mine, sw::op::min, root).wait() == least || world.rank() != root);
      EXPECT(std::ranges::equal(sw::replicate(world, least, root), least));
    }
    const double nan = std::numeric_limits<double>::quiet_NaN();
    const located worst = sw::allreduce(world, located{world.rank() == root / 2 ? nan : -1, world.rank()}, sw::op::min);
    EXPECT(std::isnan(worst.first) && worst.second == root / 2);
    EXPECT(sw::allreduce(world, std::tuple{1, 'x', world.rank()}, sw::op::max) == std::tuple{1, 'x', root});

    window<located, sw::growth::geometric> found{world, 1};
    found.append(located{2, 3});
    sw::request<> sent = sw::isend(world, found.local(), world.rank());
    EXPECT(sw::recv_message<located>(world, world.rank()).values == std::vector<located>{{0, 0}, {2, 3}});
  });
}

// NOLINTBEGIN(modernize-avoid-c-arrays): they are the subject
TEST_CASE("an operation that an array lacks applies to each component") {
  on_ranks([](const comm& world) {
    const int root = world.size() - 1;
    const double rank = world.rank();
    const double ranks = world.size();
    for (const std::size_t n : {0U, 1U, 30001U}) {
      const std::vector loads(n, force{1, rank, -2});
      const std::vector total(n, force{ranks, ranks * root / 2, -2 * ranks});
      EXPECT(sw::allreduce(world, loads, sw::op::sum) == total);
      EXPECT(sw::reduce(world, loads, sw::op::sum, root) == total || world.rank() != root);
      EXPECT(sw::exclusive_scan(world, loads, sw::op::sum, force{}) ==
             std::vector(n, force{rank, rank * (rank - 1) / 2, -2 * rank}));
      EXPECT(sw::allreduce(world, loads, sw::op::max) == std::vector(n, force{1, ranks - 1, -2}));
    }
    // A std::array has its own order, and a C array has none.
    const std::array<std::array<int, 2>, 1> ordered{{{world.rank(), -world.rank()}}};
    EXPECT(sw::allreduce(world, ordered, sw::op::min)[0] == std::array{0, 0});
    int plain[2][2][2] = {{{world.rank(), -world.rank()}}};
    const auto least = sw::allreduce(world, plain, sw::op::min);
    sw::allreduce(world, plain, plain, sw::op::max);
    EXPECT(least.size() == 2 && least[0][0] == std::array{0, -root} && plain[0][0][0] == root && plain[0][0][1] == 0);

    const std::array twice{0, 0};
    auto halo = sw::make_halo<force>(world, {{(world.rank() + 1) % world.size(), twice}});
    std::vector field(3, force{1, 2, 3});
    halo.accumulate(field, sw::op::sum);
    EXPECT(field[0] == force{3, 6, 9});
  });
}
// NOLINTEND(modernize-avoid-c-arrays)

TEST_CASE("a communicator may be empty, and says so") {
  comm nothing;
  CHECK(!nothing);
  CHECK_MATCHES(thrown_by([&] { sw::barrier(nothing.node()); }),
                "^usage_error: shmwin: barrier at program_data.cpp.*is empty");
  CHECK_MATCHES(thrown_by([&] { static_cast<void>(nothing.rank()); }), "^usage_error.*is empty");
  CHECK_MATCHES(thrown_by([&] { static_cast<void>(sw::replicate(nothing, std::vector<std::string>{}, 0)); }),
                "^usage_error.*is empty");
  on_ranks([](const comm& world) {
    comm later;
    later = world.split(0, -world.rank()).value_or(comm{});
    EXPECT(later && sw::allreduce(std::as_const(later), 1, sw::op::sum) == world.size());
  });
}

TEST_CASE("run returns what the body returned on the process's first rank") {
  const auto first = std::ranges::find(asked().process_of, asked().process) - asked().process_of.begin();
  CHECK(*sw::run(asked_backend(), [](const comm& world) { return std::make_unique<int>(world.rank() + 3); }) ==
        first + 3);
  static_assert(std::is_void_v<decltype(sw::run(asked_backend(), [](comm& world) -> comm& { return world; }))>);
}

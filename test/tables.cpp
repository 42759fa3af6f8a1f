// Tables replicated on every node.
#include <algorithm>
#include <iterator>
#include <list>
#include <ranges>
#include <stdexcept>
#include <string>

#include "harness.hpp"

static_assert(std::ranges::contiguous_range<sw::table<int, backend>> && !sw::output<sw::table<int, backend>&>);

TEST_CASE("each form of replicate fills every node") {
  on_ranks([](comm& world) {
    for (const std::size_t n : {0U, 1U, 1000U, 1200001U}) {
      const int root = static_cast<int>((n + 1) % uz(world.size()));
      const std::vector<std::int64_t> expected = data_of(root, n);
      const bool is_root = world.rank() == root;
      int fills = 0;
      const auto fill = [&](std::span<std::int64_t> part, std::size_t offset) {
        ++fills;
        for (std::size_t i = 0; i < part.size(); ++i) part[i] += expected[offset + i];
      };
      const auto copied = sw::replicate(world, is_root ? expected : std::vector<std::int64_t>{}, root);
      const auto by_root = sw::replicate<std::int64_t>(world, is_root ? n : 77, fill, root);
      const auto by_all = sw::replicate<std::int64_t>(world, n, fill);
      EXPECT(fills == (is_root ? 2 : 1));
      EXPECT(std::ranges::equal(copied, expected) && std::ranges::equal(by_root, expected) &&
             std::ranges::equal(by_all, expected));
      EXPECT(sw::node_memory(world).used == 3 * n * sizeof(std::int64_t));
      sw::barrier(world);
    }
  });
}

TEST_CASE("a table that one node has no room for is an error on all") {
  const auto body = [](comm& world) {
    const window<char> ballast{world, world.rank() == world.size() - 1 ? 900000U : 0U};
    const auto nothing = [](std::span<char>, std::size_t) {};
    EXPECT_THROWS("memory_error.*500000 bytes asked", sw::replicate<char>(world, 500000, nothing, 0));
    EXPECT_THROWS("usage_error.*root -1", sw::replicate<char>(world, 5, nothing, -1));
    EXPECT(sw::replicate<char>(world, 50000, nothing).size() == 50000);
  };
  on_ranks(body, {.memory_limit = 1000000});
}

TEST_CASE("a fill that throws is an error on all ranks, after which they go on") {
  on_ranks([](comm& world) {
    const int last = world.size() - 1;
    const auto fill = [&](std::span<int>, std::size_t) {
      if (world.rank() == last) throw std::domain_error{"no file"};
    };
    const std::string error = world.rank() == last ? "^domain_error: no file$"
                                                   : "^peer_error.*replicate at tables.cpp.*the fill of rank " +
                                                         std::to_string(last) + " failed: no file$";
    EXPECT_THROWS(error, sw::replicate<int>(world, 90000, fill, last));
    EXPECT_THROWS(error, sw::replicate<int>(world, 90000, fill));
    sw::barrier(world);
    EXPECT(sw::node_memory(world).used == 0 && sw::allreduce(world, 1, sw::op::sum) == world.size());
  });
}

TEST_CASE("the forms of replicate do not match each other", "[fails][peers]") {
  const auto fill = [](std::span<int>, std::size_t) {};
  CHECK_MATCHES(error_of([&](comm& world) {
                  static_cast<void>(world.rank() == 0 ? sw::replicate<int>(world, 9, fill, 0)
                                                      : sw::replicate(world, std::vector<int>{}, 0));
                }),
                "mismatch_error.*its form.*replicate.*by a fill.*replicate.*from a range");
  CHECK_MATCHES(error_of([&](comm& world) {
                  static_cast<void>(world.rank() == 0 ? sw::replicate<int>(world, 9, fill, 0)
                                                      : sw::replicate<int>(world, 9, fill));
                }),
                "mismatch_error.*its root");
}

static_assert(std::ranges::random_access_range<sw::ragged_table<char, backend>>);

TEST_CASE("a table of rows holds strings and records") {
  on_ranks([](comm& world) {
    const int root = world.size() - 1;
    for (const std::size_t n : {0U, 1U, 20001U}) {
      std::vector<std::string> names(n);
      for (std::size_t i = 0; i < n; ++i) names[i] = i % 7 == 0 ? "" : std::to_string(i) + std::string(i % 40, 'x');
      const auto table = sw::replicate(world, world.rank() == root ? names : std::vector<std::string>{"ignored"}, root);
      EXPECT(std::ranges::equal(table, names, std::ranges::equal));
      EXPECT(memory_of_node(world).used == n * sizeof(std::size_t) + table.flat().size());
      EXPECT_THROWS("usage_error.*row -1 is not among", table[-1]);
    }
    const std::list<std::list<int>> records{{1, 2}, {}, {3}};
    const auto table = sw::replicate(world, records, root);
    EXPECT(table.size() == 3 && table[0][1] == 2 && table[1].empty() && table.end()[-1][0] == 3);
  });
}

TEST_CASE("a table may have a length that nobody knows beforehand") {
  on_ranks([](comm& world) {
    const int root = world.size() - 1;
    std::size_t reserved = 0;
    std::vector<sw::table<std::int64_t, backend>> live;
    for (const std::size_t n : {0U, 1U, 1000U, 700001U, 5U, 5U, 5U, 5U, 5U, 5U}) {
      const std::vector<std::int64_t> expected = data_of(root, n);
      const auto produce = [&](auto& out) {
        EXPECT(world.rank() == root);
        std::ranges::copy(std::span{expected}.first(n / 3), std::back_inserter(out));
        out.append(std::span{expected}.subspan(n / 3, n / 3));
        out.append(std::views::iota(out.size(), n) | std::views::transform([&](std::size_t i) { return expected[i]; }));
      };
      const std::size_t before = memory_of_node(world).used;
      EXPECT(std::ranges::equal(live.emplace_back(sw::replicate<std::int64_t>(world, produce, root)), expected));
      EXPECT(memory_of_node(world).used == before + n * sizeof(std::int64_t));
      if (live.size() == 4) reserved = memory_of_node(world).reserved;
    }
    EXPECT(memory_of_node(world).reserved <= reserved + 32 * mebibyte);  // each gives its spare addresses back
  });
}

TEST_CASE("a produce that throws, or outgrows the memory, is an error on all ranks, which go on") {
  on_ranks(
      [](comm& world) {
        const int root = world.size() - 1;
        const auto of_mebibytes = [&](int count, bool throws) {
          const auto produce = [&](sw::table_writer<char>& out) {
            for (int i = 0; i < count; ++i) out.append(std::string(mebibyte, 'x'));
            if (throws) throw std::domain_error{"line 7 is no number"};
          };
          return sw::replicate<char>(world, produce, root);
        };
        EXPECT_THROWS(world.rank() == root ? "^domain_error: line 7" : "^peer_error.*failed: line 7",
                      of_mebibytes(1, true));
        EXPECT_THROWS("^memory_error: shmwin: replicate at tables.cpp.*options::memory_limit", of_mebibytes(11, false));
        EXPECT(memory_of_node(world).used == 0);
        EXPECT(std::ranges::count(of_mebibytes(10, false), 'x') == 10 * mebibyte);
      },
      {.memory_limit = 10 * mebibyte});
}

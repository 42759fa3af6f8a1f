// The `v` calls: blocks, parcels, and outputs that are resized or found not to fit.
#include <algorithm>
#include <numeric>

#include "harness.hpp"

TEST_CASE("alltoallv honours offsets in any order, and leaves gaps untouched") {
  on_ranks([](comm& world) {
    for (const int scale : {1, 3000}) {
      const int p = world.size();
      const auto count = [&](int from, int to) { return (from + 2 * to) % 3 * scale; };
      std::vector<int> in;
      std::vector<short> send_counts;
      std::vector<long> counts;
      std::vector<unsigned> offsets;
      std::vector<int> out(uz(3 * p * scale), -1);
      std::vector<int> expected = out;
      for (int rank = 0; rank < p; ++rank) {
        in.insert(in.end(), uz(count(world.rank(), rank)), 100 * world.rank() + rank);
        send_counts.push_back(static_cast<short>(count(world.rank(), rank)));
        counts.push_back(count(rank, world.rank()));
        offsets.push_back(static_cast<unsigned>(3 * (p - 1 - rank) * scale));
        std::fill_n(expected.begin() + offsets.back(), counts.back(), 100 * rank + world.rank());
      }
      sw::alltoallv(world, sw::blocks{in, send_counts}, sw::blocks{out, counts, offsets});
      EXPECT(out == expected);

      // The same blocks, gathered and scattered.
      const std::vector<int> own(uz(count(world.rank(), p - 1)), 101 * world.rank());
      for (int rank = 0; rank < p; ++rank) counts[uz(rank)] = count(rank, p - 1);
      std::ranges::fill(out, -1);
      sw::iallgatherv(world, own, sw::blocks{out, counts, offsets}).wait();
      EXPECT(std::ranges::count(out, -1) == std::ssize(out) - std::reduce(counts.begin(), counts.end()));
      EXPECT(sw::scatterv(world, sw::blocks{out, counts, offsets}, p / 2) == own);
      std::vector<int> resized;
      sw::scatterv(world, sw::blocks{out, counts, offsets}, resized, 0);
      EXPECT(resized == own);
    }
  });
}

TEST_CASE("lengths are found by the call") {
  on_ranks([](comm& world) {
    const std::vector<std::int64_t> mine = data_of(world.rank(), uz(world.rank()));
    const sw::ragged<std::int64_t> all = sw::allgatherv(world, mine);
    for (int rank = 0; const std::span part : all) {
      EXPECT(std::ranges::equal(part, data_of(rank, uz(rank))) && all[rank].data() == part.data());
      ++rank;
    }
    EXPECT(all.size() == uz(world.size()));
    EXPECT_THROWS("usage_error", all[world.size()]);
    std::vector<std::int64_t> out(1000, 1);
    sw::gatherv(world, mine, out, 0);
    EXPECT(world.rank() == 0 ? out == all.flat() : out.size() == 1000);
    EXPECT(sw::igatherv(world, std::vector{mine}, 0).wait().empty() == (world.rank() != 0));
    EXPECT(sw::allgatherv(world, true).flat().size() == all.size());
  });
}

TEST_CASE("parcels name only the ranks that get something") {
  on_ranks([](comm& world) {
    const int next = (world.rank() + 1) % world.size();
    const int previous = (world.rank() + world.size() - 1) % world.size();
    const std::vector<int> first{world.rank()};
    const std::array second{7, 8};
    const sw::ragged<int> got = sw::alltoallv(world, std::array{sw::parcel{next, first}, sw::parcel{next, second}});
    EXPECT(got.flat() == std::vector{previous, 7, 8} && got[previous].size() == 3);
    EXPECT(sw::ialltoallv(world, std::vector<sw::parcel<int>>{}).wait().flat().empty());
  });
}

TEST_CASE("alltoallv appends to a window, from that window") {
  const auto body = [](comm& world) {
    window<std::int64_t, sw::growth::exact> w{world, 5000};
    std::ranges::copy(data_of(world.rank(), 5000), w.local().begin());
    const int last = world.size() - 1;
    sw::alltoallv(world, std::vector{sw::parcel{last - world.rank(), w.local()}}, w);
    const std::vector<std::int64_t> too_much(world.rank() == 0 ? 300000 : 1);
    EXPECT_THROWS("memory_error", sw::alltoallv(world, std::vector{sw::parcel{last - world.rank(), too_much}}, w));
    for (const int rank : w.ranks()) {
      EXPECT(std::ranges::equal(w.segment(rank).first(5000), data_of(rank, 5000)));
      EXPECT(std::ranges::equal(w.segment(rank).subspan(5000), data_of(last - rank, 5000)));
    }
  };
  on_ranks(body, {.memory_limit = 2000000});
}

TEST_CASE("bad counts and offsets are refused before anything is written") {
  on_ranks([](comm& world) {
    const std::size_t p = uz(world.size());
    const std::vector<int> in(p, 1);
    const std::vector<int> ones(p, 1);
    std::vector<int> out(p, 9);
    EXPECT_THROWS("usage_error.*counts for", sw::alltoallv(world, sw::blocks{in, std::vector(p + 1, 0)}));
    EXPECT_THROWS("usage_error.*count for rank 0 is negative",
                  sw::alltoallv(world, sw::blocks{in, std::vector(p, -1)}));
    EXPECT_THROWS("usage_error.*does not fit", sw::ialltoallv(world, sw::blocks{in, ones, std::vector(p, SIZE_MAX)}));
    EXPECT_THROWS("usage_error.*parcel's rank", sw::alltoallv(world, std::array{sw::parcel{world.size(), in}}));
    EXPECT_THROWS("usage_error.*overlap", sw::alltoallv(world, sw::blocks{out, ones}, out));
    EXPECT_THROWS("usage_error.*overlap", sw::alltoall(world, out, out));
    EXPECT_THROWS(p > 1 ? "usage_error.*blocks of the output overlap" : "nothing",
                  sw::allgatherv(world, 9, sw::blocks{out, ones, std::vector(p, 0)}));
    EXPECT_THROWS(p > 1 ? "usage_error.*no multiple" : "nothing",
                  sw::reduce_scatter(world, std::vector(p + 1, 1), sw::op::sum));

    // Only one rank can see these, and all hear of them.

    std::vector<int> shorter(2 * p + 1, 9);
    EXPECT_THROWS("usage_error.*output has 1 element",
                  world.rank() == 0 ? sw::allgatherv(world, std::array{1, 2}, std::span{out}.first(1))
                                    : sw::allgatherv(world, std::array{1, 2}, shorter));
    std::vector<int> skewed = ones;  // the last rank expects the right total from the wrong ranks
    const bool is_last = world.rank() == world.size() - 1;
    if (is_last) ++skewed.front(), --skewed.back();
    EXPECT_THROWS(p > 1 ? "usage_error.*rank 0 sends 1 elements, but the count for it is 2" : "nothing",
                  sw::alltoallv(world, sw::blocks{std::vector(p, 9), ones}, sw::blocks{out, skewed}));
    std::vector<int> resized(p, 9);
    EXPECT_THROWS(
        "usage_error.*rank 0 sends 1 elements, but the count for it is 0",
        is_last ? sw::allgatherv(world, 1, sw::blocks{out, std::vector(p, 0)}) : sw::allgatherv(world, 1, resized));
    EXPECT(resized == out);
    EXPECT(out == std::vector(p, 9) && shorter == std::vector(2 * p + 1, 9));
    EXPECT(sw::allreduce(world, 1, sw::op::sum) == world.size());
  });
}

TEST_CASE("with a root, a count that does not fit is an error where it is seen, and the ranks fail", "[fails]") {
  const auto check = [](int finder, const std::string& message,
                        const std::function<void(comm&, std::vector<int>&)>& call) {
    const std::string error = error_of([&](comm& world) {
      std::vector<int> out(uz(world.size()), 9);
      const std::string own = thrown_by([&] { call(world, out); });
      EXPECT(world.rank() != finder || out == std::vector(out.size(), 9));
      if (world.rank() == finder) expect_match(own, "^usage_error.*v at ragged.cpp.*" + message);
      sw::barrier(world);
    });
    CHECK_MATCHES(error, (asked().is_here(finder) ? "^usage_error.*" : "^peer_error.*") + message);
  };
  const std::vector<int> ones(uz(asked().ranks()), 1);
  const int last = asked().ranks() - 1;
  for (const std::size_t n : {2U, 50000U}) {
    check(last, "sends " + std::to_string(n) + " elements, but the count for it is 1",
          [&](comm& world, std::vector<int>& out) {
            sw::gatherv(world, std::vector<int>(n), sw::blocks{out, ones}, last);
          });
    check(last, "the output has 0 elements, but the result has " + std::to_string(n),
          [&](comm& world, std::vector<int>& out) {
            std::vector<int> room(n);
            sw::scatterv(world, sw::blocks{std::vector<int>(n * ones.size()), std::vector(ones.size(), n)},
                         world.rank() == last ? std::span{out}.first(0) : room, 0);
          });
  }
  check(0, "the outputs have 0 in all",
        [&](comm& world, std::vector<int>& out) { sw::scatterv(world, ones, std::span{out}.first(0), 0); });
}

TEST_CASE("v calls work in place, and with outputs of different kinds") {
  on_ranks([](comm& world) {
    const std::size_t p = uz(world.size());
    for (const std::size_t n : {1U, 300U, 9000U}) {
      std::vector<std::int64_t> expected;
      for (int rank = 0; rank < world.size(); ++rank) std::ranges::copy(data_of(rank, n), std::back_inserter(expected));
      const std::vector counts(p, n);
      std::vector<std::int64_t> all(n * p);
      const std::span own = std::span{all}.subspan(uz(world.rank()) * n, n);
      const auto refill = [&] { std::ranges::fill(all, 0), std::ranges::copy(data_of(world.rank(), n), own.begin()); };
      refill(), sw::allgatherv(world, own, sw::blocks{all, counts});
      EXPECT(all == expected);
      refill(), sw::allgatherv(world, own, std::span{all});
      EXPECT(all == expected);
      refill(), world.rank() % 2 == 0 ? sw::allgatherv(world, data_of(world.rank(), n), all)
                                      : sw::allgatherv(world, data_of(world.rank(), n), sw::blocks{all, counts});
      EXPECT(all == expected);
      for (const int root : {0, world.size() / 2, world.size() - 1}) {
        refill(), sw::gatherv(world, own, sw::blocks{all, counts}, root);
        EXPECT(world.rank() != root || all == expected);
        if (world.rank() != root) std::ranges::fill(all, 0);
        n == 300 ? sw::scatterv(world, all, own, root) : sw::scatterv(world, sw::blocks{all, counts}, own, root);
        EXPECT(std::ranges::equal(own, data_of(world.rank(), n)));
      }
    }
  });
}

TEST_CASE("reduce_scatter works in place") {
  on_ranks([](comm& world) {
    window<int> w{world, 5000 * uz(world.size())};
    std::iota(w.local().begin(), w.local().end(), 0);
    sw::ireduce_scatter(world, w.local(), w.local(), sw::op::max).wait();
    EXPECT(w.local()[4999] == 5000 * world.rank() + 4999);
  });
}

TEST_CASE("more than 2^31 bytes are gathered and broadcast", "[.][gigabytes][across]") {
  on_ranks([](comm& world) {
    const auto stamp = [](std::span<char> bytes, int mark) {
      for (std::size_t i = 0; i < bytes.size(); i += 4093) bytes[i] = static_cast<char>(i / 4093 + uz(mark));
      bytes.back() = static_cast<char>(mark);
    };
    const auto same = [](std::span<const char> a, std::span<const char> b) { return std::ranges::equal(a, b); };
    {
      std::vector<char> data((std::size_t{1} << 31U) + 1);
      if (world.rank() == 0) stamp(data, 5);
      sw::broadcast(world, data, 0);
      EXPECT(data.back() == 5 && data[std::size_t{4093} * 524000] == static_cast<char>(524005));
    }
    std::vector<char> block(1181116006);
    stamp(block, world.rank());
    const std::vector<char> all = sw::gather(world, block, 0);
    for (int rank = 0; world.rank() == 0 && rank < world.size(); ++rank) {
      stamp(block, rank);
      EXPECT(same(std::span{all}.subspan(uz(rank) * block.size(), block.size()), block));
    }
  });
}

// Requests of collectives, and split communicators.
#include <algorithm>
#include <numeric>
#include <set>
#include <stdexcept>

#include "programs.hpp"

TEST_CASE("a request copies values, owns rvalues, and returns the result once") {
  on_ranks([](comm& world) {
    const int p = world.size();
    sw::request<> holds_up = sw::ibarrier(world);
    int x = 1;
    sw::request<int> value = sw::iallreduce(world, x, sw::op::sum);
    x = 1000;
    auto owned = sw::iexclusive_scan(world, std::vector(5000, 2L), sw::op::sum, 1);
    auto rooted = sw::ireduce(world, std::array{1, 2}, sw::op::sum, p - 1);
    auto scattered = sw::iscatter(world, std::vector(world.rank() == 0 ? 2 * uz(p) : 0, 4), 0);
    EXPECT(scattered.wait() == std::vector{4, 4});
    EXPECT(rooted.wait() == (world.rank() == p - 1 ? std::optional{std::array{p, 2 * p}} : std::nullopt));
    EXPECT(owned.wait() == std::vector(5000, 1L + 2L * world.rank()));
    EXPECT(value.test() && !value.cancel() && value.wait() == p && !value);
    EXPECT_THROWS("usage_error.*already given", value.wait());
    EXPECT(holds_up.wait() == sw::status{} && holds_up.wait() == sw::status{});
  });
}

TEST_CASE("thousands of requests may be pending, and each is reported once") {
  on_ranks([](comm& world) {
    std::vector<int> sums(2000);
    std::vector<sw::request<>> requests(1);
    for (int i = 0; int& sum : sums) requests.push_back(sw::iallreduce(world, i++, sum, sw::op::max));
    requests.emplace_back(sw::iallgather(world, 1.0));
    std::vector<std::size_t> reported{sw::wait_any(requests).value_or(0)};
    std::ranges::copy(sw::test_some(requests), std::back_inserter(reported));
    for (std::vector<std::size_t> some; !(some = sw::wait_some(requests)).empty();)
      std::ranges::copy(some, std::back_inserter(reported));
    std::ranges::sort(reported);
    EXPECT(std::ranges::equal(reported, std::views::iota(std::size_t{1}, requests.size())));
    EXPECT(std::ranges::equal(sums, std::views::iota(0, 2000)) && !sw::wait_any(requests));
    sw::wait_all(requests);
  });
}

TEST_CASE("a call that awaits other nodes does not delay the node's own") {
  on_ranks([](comm& world) {
    const bool first_node = world.node_of(world.rank()) == 0;
    comm other = std::move(*world.split(0, 0));  // NOLINT(bugprone-unchecked-optional-access)
    if (!first_node) sw::barrier(other);
    sw::request<int> across = sw::iallreduce(world, 1, sw::op::sum);
    EXPECT(sw::allreduce(world.node(), 1, sw::op::sum) == world.node().size());
    if (first_node) sw::barrier(other);
    EXPECT(across.wait() == world.size());
  });
}

TEST_CASE("a window that a request uses outlives its destruction") {
  on_ranks([](comm& world) {
    sw::request<std::vector<int>> sum;
    {
      window<int> w{world, 100000};
      std::ranges::fill(w.local(), 1);
      sum = sw::iallreduce(world, w.local(), sw::op::sum);
    }
    EXPECT(sum.wait() == std::vector(100000, world.size()));
    sw::barrier(world);
    EXPECT(sw::node_memory(world).used == 0);
  });
}

TEST_CASE("an exception that drops a request is reported by its own message", "[fails][peers]") {
  const std::string error = error_of([](comm& world) {
    window<double> w{world, 100000};
    const sw::request<> pending = sw::iallreduce(world, w.local(), w.local(), sw::op::sum);
    if (world.rank() == 1) throw std::domain_error{"negative density"};
    sw::barrier(world);
  });
  CHECK_MATCHES(error,
                asked().is_here(1) ? "^domain_error: negative density" : "peer_error.*rank 1 failed: negative density");
}

TEST_CASE("forms and initial values are part of the signature", "[fails][peers]") {
  CHECK_MATCHES(
      error_of([](comm& world) { world.rank() == 0 ? sw::barrier(world) : void(sw::ibarrier(world).wait()); }),
      "mismatch_error.*its form.*ibarrier");
  CHECK_MATCHES(
      error_of([](comm& world) { static_cast<void>(sw::exclusive_scan(world, 1, sw::op::sum, world.rank())); }),
      "mismatch_error.*its initial value");
}

TEST_CASE("calls that do or do not send lengths first are told apart", "[fails][peers]") {
  CHECK_MATCHES(error_of([](comm& world) {
                  const std::vector<int> all(uz(world.size()));
                  int mine = 0;
                  world.rank() == 0 ? sw::scatter(world, all, mine, 0) : void(sw::scatter(world, all, 0));
                }),
                "mismatch_error.*scatter.*scatter");
  CHECK_MATCHES(error_of([](comm& world) {
                  window<int, sw::growth::geometric> w{world, 0};
                  const std::vector<sw::parcel<int>> none;
                  world.rank() == 0 ? sw::alltoallv(world, none, w) : void(sw::alltoallv(world, none));
                }),
                "mismatch_error.*alltoallv.*alltoallv");
}

TEST_CASE("split orders by key, and its parts have windows and collectives") {
  on_ranks([](comm& world) {
    const bool left_out = world.size() > 2 && world.rank() == 1;
    std::optional<comm> part = world.split(left_out ? -1 : world.rank() % 2, -world.rank() / 4);
    EXPECT(part.has_value() != left_out);
    if (part) {
      std::vector<int> expected;
      for (int rank = world.rank() % 2; rank < world.size(); rank += 2) {
        if (world.size() <= 2 || rank != 1) expected.push_back(rank);
      }
      std::ranges::sort(expected, {}, [](int rank) { return std::pair{-rank / 4, rank}; });
      EXPECT(sw::allgather(*part, world.rank()) == expected);
      for (int rank = 0; rank < part->size(); ++rank)
        EXPECT(part->shares_memory(rank) == world.shares_memory(expected[uz(rank)]));
      run_random_program(*part, test_seed(), 40, 20000);

      // A part outlives the one that it was split from, and reads the first communicator's windows in place.
      part = part->node().split(0, -part->rank());
    }
    window<int> w{world, 10000};
    std::ranges::fill(w.local(), 1);
    if (part) EXPECT(sw::allreduce(*part, w.local(), sw::op::sum) == std::vector(10000, part->size()));
  });
}

TEST_CASE("parts of parts keep their messages apart") {
  on_ranks([](comm& world) {
    std::vector<comm> parts;
    parts.reserve(6);
    const auto split = [&](comm& whole) {
      if (std::optional<comm> part = whole.split(0, 0)) parts.push_back(std::move(*part));
    };
    for (std::size_t parent = 0; parent < 2; ++parent) split(world), split(parts[parent]), split(parts[parent]);
    std::set<std::uint64_t> contexts{sw::detail::departures::whole_run, state_of(world).context};
    for (comm& part : parts) contexts.insert({state_of(part).context, state_of(part.node()).context});
    EXPECT(contexts.size() == 2 + 2 * 6);
    for (int i = 0; comm& part : parts) sw::send(part, i++, (world.rank() + 1) % world.size());
    for (int i = 5, got = 0; i >= 0; --i) {
      sw::recv(parts[uz(i)], got, sw::any_source);
      EXPECT(got == i);
    }
  });
}

TEST_CASE("failure reaches the waits of other parts", "[fails][peers]") {
  CHECK_MATCHES(error_of([](comm& world) {
                  std::optional<comm> part = world.split(world.rank() == 0 ? 0 : 1, 0);
                  if (world.rank() == 0) throw std::domain_error{"in one part"};
                  while (part) sw::barrier(*part);
                }),
                "in one part");
  CHECK_MATCHES(error_of([](comm& world) {
                  std::optional<comm> part = world.split(0, 0);
                  if (world.rank() != 0 && part) sw::barrier(*part);
                }),
                "mismatch_error.*rank 0 has destroyed its communicator");
}

// A program that makes every call, with a fault put in at each place in turn.
#include <new>
#include <stdexcept>

#include "harness.hpp"

namespace {

/// Calls `place()` before each call, while a window and requests are held.
void every_call(comm& world, bool splits, const std::function<void()>& place) {
#define CALL(...) place(), static_cast<void>(__VA_ARGS__)
  const int me = world.rank();
  const int next = (me + 1) % world.size();
  const std::size_t p = uz(world.size());
  const auto sum = sw::op::sum;
  std::vector<double> in(9000 * p, 1.0);
  std::vector<double> out(in.size());
  std::vector<double> incoming(in.size());
  const std::span block = std::span{in}.first(9000);
  const std::vector counts(p, 9000);
  window<double> fixed;
  window<double, sw::growth::geometric> grown;
  window<double, sw::growth::stable> stable;
  CALL(fixed = {world, 9000}), CALL(grown = {world, 1}), CALL(stable = {world, 0, sw::growth::stable{99999}});
  std::array<sw::request<>, 3> requests;
  CALL(requests[0] = sw::irecv(world, incoming, sw::any_source, 1)), CALL(requests[1] = sw::isend(world, in, next, 1));
  CALL(requests[2] = sw::iallreduce(world, fixed.local(), fixed.local(), sum)), CALL(requests[2].test());
  CALL(fixed.sync()), CALL(fixed.repartition(9000));
  CALL(grown.append(block)), CALL(grown.append_to(next, 1.0)), CALL(grown.reserve(30000)), CALL(grown.resize(5)),
      CALL(grown.shrink_to_fit());
  CALL(stable.push(next, block)), CALL(stable.append(block)), CALL(sw::alltoallv(world, sw::blocks{in, counts}, grown));
  CALL(sw::replicate(world, block, 0)),
      CALL(sw::replicate<int>(world, 9000, [&](std::span<int>, std::size_t) { place(); }));
  std::string deck(me == 0 ? 999 : 0, 'x');
  CALL(sw::broadcastv(world, deck, 0)), CALL(sw::replicate(world, std::array{deck, deck}, 0));
  CALL(sw::replicate<int>(world, [&](auto& table) { table.push_back(1); }, 0));
  CALL(sw::barrier(world)), CALL(sw::broadcast(world, out, 0)), CALL(sw::reduce(world, in, sum, 0)),
      CALL(sw::allreduce(world, in, out, sum));
  CALL(sw::inclusive_scan(world, in, sum)), CALL(sw::exclusive_scan(world, 1, sum, 0)),
      CALL(sw::reduce_scatter(world, in, sum));
  CALL(sw::min_max_sum(world, 1.0)), CALL(sw::exact_sum(world, in)), CALL(sw::gather(world, block, 0)),
      CALL(sw::allgather(world, block));
  CALL(sw::scatter(world, in, 0)), CALL(sw::alltoall(world, in)), CALL(sw::gatherv(world, block, 0)),
      CALL(sw::allgatherv(world, me));
  CALL(sw::scatterv(world, sw::blocks{in, counts}, 0)), CALL(sw::ialltoallv(world, sw::blocks{in, counts}).wait());
  CALL(sw::wait_any(requests)), CALL(sw::wait_all(requests));
  CALL(sw::send(world, 1.0, next)), CALL(sw::probe(world, sw::any_source)),
      CALL(sw::recv(world, out, sw::any_source, 0).count);
  CALL(requests[1] = sw::isend(world, in, next, 2)), CALL(sw::claim(world, sw::any_source, 2));
  CALL(sw::sendrecv(world, in, next, out, sw::any_source, 3));
  sw::halo<double, backend> halo;
  CALL(halo = sw::make_halo<double>(world, sw::grid<1>{world, {9000 * p - 2 * p}, 1, {true}}));
  CALL(requests[0] = halo.iexchange(block)), CALL(halo.accumulate(std::span{out}.first(9000), sum)),
      CALL(requests[0].wait());
  CALL(fixed = sw::make_node_array<double>(world, 9)), CALL(sw::allreduce_nodes(world, fixed, sum)),
      CALL(sw::broadcast_nodes(world, fixed, 0));
  if (splits) CALL(world.split(me % 2, 0));
  place();
#undef CALL
}

/// Runs the program with a fault at place 1, 2, ... on each rank, until one run has too few places. Returns the least
/// number that any rank had. `arm(n)` prepares the rank's thread, and returns what to call at each place.
long sweep(bool splits, const std::string& own_error, const std::string& message,
           const std::function<std::function<void()>(long)>& arm) {
  long fewest = 1000000;
  for (int victim = 0; victim < asked().ranks(); ++victim) {
    for (long n = 1;; ++n) {
      const std::string error = error_of([&](comm& world) {
        const std::unique_ptr<long, void (*)(long*)> disarm{&allocations_until_failure, [](long* left) { *left = 0; }};
        every_call(world, splits, world.rank() == victim ? arm(n) : [] {});
      });
      if (error == "nothing") {
        fewest = std::min(fewest, n - 1);
        break;
      }
      REQUIRE(n < 5000);
      INFO("place " << n << " on rank " << victim);
      expect_match(error, asked().is_here(victim)
                              ? own_error
                              : "^peer_error: shmwin: [a-z_]+ at [a-z_]+.cpp:[0-9]+: (the fill of )?rank " +
                                    std::to_string(victim) + " failed: " + message);
    }
  }
  return fewest;
}

}  // namespace

TEST_CASE("an exception at any call on any rank ends all with its message", "[.][sweep]") {
  const long places = sweep(true, "^domain_error: swept$", "swept$", [](long n) {
    return [left = n]() mutable {
      if (--left == 0) throw std::domain_error{"swept"};
    };
  });
  CHECK(places >= 56);
}

// Between processes, an exception in the middle of `split` ends the job, since the others are inside MPI.
TEST_CASE("any allocation may fail", "[.][sweep]") {
  const long places = sweep(asked().process_of.back() == 0, "std::bad_alloc", "std::bad_alloc", [](long n) {
    allocations_until_failure = n;
    return [] {};
  });
  CHECK(places >= 60);
}

TEST_CASE("any commit of pages may fail, and the ranks go on", "[.][sweep][pages]") {
  int failures = 0;
  for (int victim = 0; victim < asked().ranks(); ++victim) {
    for (long n = 1; n <= 14; ++n) {
      std::atomic<int> hit{0};
      on_ranks([&](comm& world) {
        commits_until_failure = world.rank() == victim ? n : 0;
        window<std::int64_t, sw::growth::exact> w;
        window<std::int64_t, sw::growth::stable> s;
        const std::vector<std::int64_t> data = data_of(world.rank(), 19000);  // enough for pages of its own
        const std::array<std::function<void()>, 9> steps{[&] { w = {world, 0}; },
                                                         [&] { w.append(data); },
                                                         [&] { w.append(data); },
                                                         [&] { s = {world, 1, sw::growth::stable{99999}}; },
                                                         [&] { s.append(data); },
                                                         [&] { static_cast<void>(sw::replicate(world, data, 0)); },
                                                         [&] { w.reserve(700000); },
                                                         [&] { w.shrink_to_fit(); },
                                                         [&] { EXPECT(world.split(0, 0).has_value()); }};
        for (const auto& step : steps) {
          const std::string error = thrown_by(step);
          if (error == "nothing") continue;
          expect_match(error, "^memory_error");
          ++hit;
          step();
        }
        commits_until_failure = 0;
        EXPECT(w.local().size() == 38000 && std::ranges::equal(w.local().first(19000), data) &&
               std::ranges::equal(s.local().subspan(1), data));
      });
      CHECK((hit == 0 || hit == asked().threads));
      failures += hit == 0 ? 0 : 1;
    }
  }
  CHECK(failures >= 3 * asked().ranks());  // an append that fails tries again by itself, with no spare room
}

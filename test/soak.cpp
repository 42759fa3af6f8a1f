// The random programs, for as long as TEST_SECONDS says.
#include <chrono>
#include <cstdio>
#include <cstdlib>

#include "programs.hpp"

TEST_CASE("random programs run on in flat memory", "[.][soak]") {
  const char* const asked_seconds = std::getenv("TEST_SECONDS");
  const std::chrono::seconds length{asked_seconds != nullptr ? std::stol(asked_seconds) : 2};
  const auto start = std::chrono::steady_clock::now();
  const auto resident = [] {
    return sw::detail::number_after(sw::detail::read_file("/proc/self/status"), "VmRSS:").value_or(0);
  };
  std::array<std::size_t, 2> peaks{};  // in KiB, of each half of the time
  unsigned rounds = 0;
  on_ranks([&](comm& world) {
    for (unsigned round = 0, half = 0; half < 2; ++round) {
      const unsigned seed = test_seed() + round;
      std::optional<comm> part =
          world.split(static_cast<int>(sw::detail::mix(seed, uz(world.rank())) % 2), -world.rank());
      for (comm* c : {&world, part ? &*part : &world}) {
        run_random_program(*c, seed, 40, 30000);
        run_random_traffic(*c, seed, 40);
        run_random_windows(*c, seed, 20);
        run_random_halos(*c, seed, 40);
        check_node_arrays(*c, sw::detail::mix(seed, 1) % 30000);
        run_random_tables(*c, seed);
        if (round % 16 == 0) check_grids(*c, 1);
      }
      // Kept pages come and go by tens of MiB, so they are held to their own bound and then taken out of the count.
      EXPECT(memory_of_node(world).kept <= uz(world.node().size()) * sw::detail::kept_pages::most_a_rank);
      if (round % 4 == 0) {
        window<char, sw::growth::exact>{world, 0}.shrink_to_fit();
        if (world.rank() == 0 || !asked().is_here(world.rank() - 1))
          peaks.at(half) = std::max(peaks.at(half), resident());
      }
      if (world.rank() == 0) rounds = round + 1;
      half = sw::allreduce(world, static_cast<unsigned>(2 * (std::chrono::steady_clock::now() - start) / length),
                           sw::op::max);
    }
  });
  if (asked().process == 0)
    std::printf("seed %u, %u rounds; resident KiB: %zu, then %zu\n", test_seed(), rounds, peaks[0], peaks[1]);
  CHECK(std::min(peaks[0], peaks[1]) > 0);
  CHECK(peaks[1] <= peaks[0] + peaks[0] / 8 + 8192);
}

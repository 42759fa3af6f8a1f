// Exceptions that the program catches.
#include <chrono>
#include <stdexcept>
#include <thread>

#include "harness.hpp"

namespace {

comm copy_of(comm& world) { return world.split(0, 0).value(); }  // NOLINT(bugprone-unchecked-optional-access)

}  // namespace

TEST_CASE("an exception that all ranks catch only ends the communicators that it unwinds") {
  on_ranks([](comm& world) {
    const int next = (world.rank() + 1) % world.size();
    for (int attempt = 0; attempt < 3; ++attempt) {
      EXPECT_THROWS("^domain_error: not converged", [&] {
        comm part = copy_of(world);
        window<double> w{part, 100000};
        int never = 0;
        const sw::request<> unmatched = sw::irecv(part, never, next, 1);
        const sw::request<> sum = sw::iallreduce(part, w.local(), w.local(), sw::op::sum);
        sw::send(part, attempt, next, 2);  // nobody receives it
        throw std::domain_error{"not converged"};
      }());
      EXPECT(sw::allreduce(world, 1, sw::op::sum) == world.size());
    }
    EXPECT(sw::node_memory(world).used == 0);
  });
}

TEST_CASE("one rank may unwind a communicator on which nobody waits for it") {
  on_ranks([](comm& world) {
    const std::string error = thrown_by([&] {
      comm part = copy_of(world);
      sw::barrier(part);
      if (world.rank() == 0) throw std::domain_error{"only here"};
    });
    EXPECT(error == (world.rank() == 0 ? "domain_error: only here" : "nothing"));
    EXPECT(sw::allreduce(world, 1, sw::op::sum) == world.size());
  });
}

TEST_CASE("a request that an exception destroys waits for a rank that is more than 10 s late", "[.][late rank]") {
  on_ranks([](comm& world) {
    EXPECT_THROWS("^domain_error", [&] {
      if (world.rank() == 1) std::this_thread::sleep_for(std::chrono::seconds{11});
      const sw::request<> pending = sw::ibarrier(world);
      throw std::domain_error{"on all ranks"};
    }());
    EXPECT(sw::allreduce(world, 1, sw::op::sum) == world.size());
  });
}

TEST_CASE("a rank that waits for the thrower gets an error", "[fails][peers]") {
  const std::vector<std::function<void(comm&)>> waits{
      [](comm& part) { sw::barrier(part); }, [](comm& part) { static_cast<void>(sw::recv_message<int>(part, 0)); }};
  for (const auto& wait : waits) {
    CHECK_MATCHES(error_of([&](comm& world) {
                    try {
                      comm part = copy_of(world);
                      if (world.rank() == 0) throw std::domain_error{"caught"};
                      wait(part);
                    } catch (const std::domain_error&) {
                      sw::barrier(world);
                    }
                  }),
                  "rank 0 failed: an exception destroyed its communicator, and rank [0-9]+ .* at unwinding.cpp");
  }
}

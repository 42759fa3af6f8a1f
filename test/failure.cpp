// Mismatches, exceptions and timeouts end every rank's wait, with a message.
#include <chrono>
#include <stdexcept>
#include <thread>

#include "harness.hpp"

using namespace std::chrono_literals;

namespace {

/// The last rank runs `odd`, and the others `usual`.
std::string mismatch(const std::function<void(comm&)>& usual, const std::function<void(comm&)>& odd) {
  return error_of([&](comm& world) { world.rank() == world.size() - 1 ? odd(world) : usual(world); });
}

}  // namespace

TEST_CASE("calls made in different orders are named, with their places", "[fails][peers]") {
  std::atomic<bool> returned{false};
  const std::string error = mismatch(
      [&](comm& world) {
        static_cast<void>(sw::allgather(world, 1.0));
        returned = true;
      },
      [&](comm& world) {
        sw::barrier(world);
        returned = true;
      });
  CHECK_MATCHES(error,
                "mismatch_error.*collective 1 .*allgather\\(double x 1\\) at failure.cpp:[0-9]+, rank [0-9]+ called "
                "barrier at failure.cpp:[0-9]+");
  CHECK_FALSE(returned);
}

TEST_CASE("the argument that differs is named", "[fails][peers]") {
  const auto sum = [](const auto& in, auto op) {
    return [=](comm& world) { static_cast<void>(sw::allreduce(world, in, op)); };
  };
  const auto from = [](int root) {
    return [=](comm& world) {
      int x = 0;
      sw::broadcast(world, x, root);
    };
  };
  CHECK_MATCHES(mismatch(from(0), from(asked().ranks() - 1)), "mismatch_error.*its root.*root 0");
  CHECK_MATCHES(mismatch(sum(std::vector(1, 0), sw::op::sum), sum(std::vector(100000, 0), sw::op::sum)),
                "mismatch_error.*its length.*int x 1,.*int x 100000");
  CHECK_MATCHES(mismatch(sum(1, sw::op::sum), sum(1.0F, sw::op::sum)), "mismatch_error.*its element type.*int.*float");
  CHECK_MATCHES(mismatch(sum(1, sw::op::sum), sum(1, sw::op::max)), "mismatch_error.*its operation.*sum.*max");
  CHECK_MATCHES(mismatch([](comm& world) { sw::barrier(world); }, [](comm& world) { sw::barrier(world.node()); }),
                "mismatch_error.*its communicator.*on node");
  CHECK_MATCHES(mismatch([](comm& world) { sw::barrier(world); }, [](comm&) {}),
                "mismatch_error.*barrier.*left the run");
}

TEST_CASE("window calls are matched too", "[fails][peers]") {
  const auto with_windows = [](auto action) {
    return error_of([=](comm& world) {
      window<int, sw::growth::geometric> a{world, 1};
      window<int, sw::growth::geometric> b{world, 1};
      action(world, world.rank() == 0, a, b);
    });
  };
  CHECK_MATCHES(with_windows([](comm&, bool odd, auto& a, auto& b) { (odd ? a : b).sync(); }),
                "mismatch_error.*its window.*sync\\(window 1\\).*sync\\(window 2\\)");
  CHECK_MATCHES(with_windows([](comm& world, bool odd, auto& a, auto&) { odd ? a.resize(9) : sw::barrier(world); }),
                "mismatch_error.*resize.*barrier");
}

TEST_CASE("roots that run ahead hear of the first call that differed", "[fails][peers]") {
  CHECK_MATCHES(error_of([](comm& world) {
                  int x = 0;
                  for (int i = 1; i <= 300; ++i) sw::broadcast(world, x, i < 100 ? 0 : world.rank());
                }),
                "mismatch_error.*collective 100 differs in its root");
}

TEST_CASE("an exception reaches its own run, and its message reaches the others", "[fails]") {
  const int thrower = asked().ranks() / 2;
  const std::string error = error_of([&](comm& world) {
    const window<int> held{world, 10};
    if (world.rank() == thrower) throw std::domain_error{"negative density"};
    for (;;) sw::barrier(world);
  });
  CHECK_MATCHES(error, asked().is_here(thrower) ? "^domain_error: negative density$"
                                                : "^peer_error: shmwin: [a-z_]+ at failure.cpp:[0-9]+: rank " +
                                                      std::to_string(thrower) + " failed: negative density$");
  on_ranks([](comm& world) { EXPECT(sw::allreduce(world, 1, sw::op::sum) == world.size()); });
}

TEST_CASE("an operation may throw while buffers are read in place", "[fails][peers]") {
  const std::string error = error_of([](comm& world) {
    window<double> data{world, 100000};
    sw::allreduce(world, data.local(), data.local(), [&](double a, double b) {
      if (world.rank() == 1) throw std::domain_error{"bad operand"};
      return a + b;
    });
  });
  CHECK_MATCHES(error, asked().is_here(1) ? "domain_error: bad operand" : "peer_error.*rank 1 failed: bad operand");
}

TEST_CASE("bad arguments on one rank fail the others, with the reason", "[fails]") {
  const std::string error = error_of([](comm& world) {
    std::vector<int> out(world.rank() == 0 ? 2 : 1);
    sw::allreduce(world, 1, out, sw::op::sum);
  });
  CHECK_MATCHES(error,
                std::string{asked().is_here(0) ? "usage_error" : "peer_error"} + ".*allreduce on rank 0.*output has 2");
}

TEST_CASE("a timeout names who is missing, and what they last called", "[fails][peers]") {
  const std::string error = error_of(
      [](comm& world) {
        static_cast<void>(sw::allgather(world, 'x'));
        const sw::detail::rank_state& self = state_of(world).self();
        while (world.rank() == 1 && !self.failed()) std::this_thread::sleep_for(1ms);
        sw::barrier(world);
      },
      {.timeout = 700ms});
  CHECK_MATCHES(
      error,
      "timeout after 700 ms.* in barrier at failure.cpp.* for rank 1, which last called allgather\\(char x 1\\)");
  if (!asked().is_here(1)) CHECK_MATCHES(error, "^timeout_error");
}

// Ranks that wait for each other get an error, and ranks that are only slow do not.
#include <chrono>
#include <random>
#include <thread>

#include "harness.hpp"

using namespace std::chrono_literals;

namespace {

int successor(const comm& world) { return (world.rank() + 1) % world.size(); }

void receive_from(comm& world, int source) { static_cast<void>(sw::recv_message<int>(world, source)); }

/// One step of a program that all ranks make in the same order, and that so cannot deadlock. Some rank dawdles first.
void dawdle_and_call(comm& world, comm& other, std::mt19937& random) {
  const auto below = [&](int n) { return std::uniform_int_distribution{0, n - 1}(random); };
  const int me = world.rank();
  const int slow = below(world.size());
  const std::chrono::microseconds pause{below(6000)};
  const int from = below(world.size());
  const int to = (from + 1 + below(world.size() - 1)) % world.size();
  std::vector<int> data(below(2) == 0 ? 1 : 60000, me);
  comm& c = below(3) == 0 ? other : world;
  const int kind = below(6);
  if (me == slow) std::this_thread::sleep_for(pause);
  if (kind == 0) EXPECT(sw::allreduce(c, data, sw::op::max).back() == c.size() - 1);
  if (kind == 1) sw::broadcast(c, data, from);
  if (kind == 2) sw::barrier(c.node());
  if (kind == 3 && me == from) sw::send(c, data, to);
  if (kind == 3 && me == to) EXPECT(sw::recv(c, data, from).count == data.size());
  if (kind == 4) {  // a baton goes round, so that all but one are asleep
    if (me != from) sw::recv(c, data, sw::any_source, 1);
    if (me == to) std::this_thread::sleep_for(pause);
    if (successor(c) != from) sw::send(c, data, successor(c), 1);
    sw::barrier(c);
  }
  if (kind == 5) {
    std::vector<int> got(data.size());
    std::array requests{sw::ibarrier(other), sw::isend(c, data, successor(c), 2), sw::irecv(c, got, sw::any_source, 2)};
    while (sw::wait_any(requests)) {
    }
  }
}

}  // namespace

TEST_CASE("a deadlock is found by default, and names each rank's call and line", "[fails][peers]") {
  const std::string error = error_of([](comm& world) { receive_from(world, successor(world)); });
  CHECK_MATCHES(error, "^mismatch_error.*deadlock: these ranks wait for each other");
  for (int rank = 0; rank < asked().ranks(); ++rank)
    CHECK_MATCHES(error,
                  "rank " + std::to_string(rank) + " called recv\\(rank [0-9]+, tag 0\\) at deadlocks.cpp:[0-9]+");
}

TEST_CASE("a deadlock is found in any mix of calls", "[fails][peers]") {
  static_cast<void>(asked());
  const scoped_variable delay{"SHMWIN_DEADLOCK_DELAY", "20 ms"};
  const auto two_receives = [](auto wait) {
    return [=](comm& world) {
      std::array<int, 2> got{};
      wait(std::array{sw::irecv(world, got[0], 1, 1), sw::irecv(world, got[1], sw::any_source, 2)});
    };
  };
  const std::vector<std::pair<std::string, std::function<void(comm&)>>> waits{
      {"recv", [](comm& world) { receive_from(world, sw::any_source); }},
      {"send", [](comm& world) { sw::send(world, std::vector<int>(100000), 1); }},
      {"probe", [](comm& world) { static_cast<void>(sw::probe(world, 1)); }},
      {"wait_all", two_receives([](auto requests) { sw::wait_all(requests); })},
      {"wait_any", two_receives([](auto requests) { static_cast<void>(sw::wait_any(requests)); })},
      {"wait_some", two_receives([](auto requests) { static_cast<void>(sw::wait_some(requests)); })}};
  const std::vector<std::pair<std::string, std::function<void(comm&)>>> collectives{
      {"barrier", [](comm& world) { sw::barrier(world); }},
      {"wait .*iallreduce", [](comm& world) { static_cast<void>(sw::iallreduce(world, 1, sw::op::sum).wait()); }},
      {"make_window", [](comm& world) { const window<int> w{world, 1}; }}};
  for (std::size_t i = 0; i < waits.size(); ++i) {
    const auto& first = waits[i];
    const auto& others = collectives[i % collectives.size()];
    CHECK_MATCHES(error_of([&](comm& world) { (world.rank() == 0 ? first : others).second(world); }),
                  "^mismatch_error.*deadlock.*rank 0 called " + first.first + ".* called " + others.first);
  }
}

TEST_CASE("a wait for any of several ranks that have all finished ends", "[fails][peers]") {
  CHECK_MATCHES(error_of([](comm& world) {
                  int x = 0;
                  if (world.rank() == 0) static_cast<void>(sw::wait_any(std::array{sw::irecv(world, x, 1)}));
                }),
                "^mismatch_error.*that rank has finished");
}

TEST_CASE("a cycle across communicators is printed once, and another thread may end it", "[fails][peers]") {
  static_cast<void>(asked());
  const scoped_variable delay{"SHMWIN_DEADLOCK_DELAY", "20 ms"};
  const captured_stderr printed;
  on_ranks([&](comm& world) {
    comm other = world.split(0, 0).value();  // NOLINT(bugprone-unchecked-optional-access)
    std::jthread helper;
    if (world.rank() == 0) {
      helper = std::jthread{[&] {
        for (int patience = 1000; patience > 0 && printed.text().empty(); --patience) std::this_thread::sleep_for(10ms);
        std::this_thread::sleep_for(200ms);
        sw::barrier(other);
      }};
    } else {
      sw::barrier(other);
    }
    sw::barrier(world);
  });
  CHECK_MATCHES(printed.text(),
                asked().is_here(0) ? "^shmwin: possible deadlock[^\n]*rank 0 called barrier at [^\n]*\n$" : "^$");
}

TEST_CASE("slow ranks are never taken for a deadlock", "[random][wide][peers]") {
  static_cast<void>(asked());
  const scoped_variable delay{"SHMWIN_DEADLOCK_DELAY", "1 ms"};
  const captured_stderr printed;
  on_ranks([](comm& world) {
    comm other = world.split(0, 0).value();  // NOLINT(bugprone-unchecked-optional-access)
    std::mt19937 random{test_seed()};
    for (int step = 0; step < 3000 / std::max(world.size(), 12) + 20; ++step) dawdle_and_call(world, other, random);
    const std::uint64_t waits_shown = state_of(world).self().own_control().wait.version / 2;
    EXPECT(sw::allreduce(world, waits_shown, sw::op::sum) >= (world.node_count() < world.size() ? 10U : 0U));
  });
  CHECK(printed.text().empty());
}

// Calls that are made from inside the program's own operations, growth policies, fills and observers.
#include <algorithm>

#include "harness.hpp"

namespace {

struct calling_policy {
  [[nodiscard]] std::size_t next_capacity(std::size_t /*capacity*/, std::size_t needed) const {
    sw::barrier(*world);
    return needed;
  }
  comm* world;
};

/// Sums over the ranks whenever a broadcast begins.
struct calling_observer : sw::observer {
  explicit calling_observer(comm& c) : world(c) {}
  void begin(const sw::event& e) override {
    ++events;
    if (e.operation == sw::operation::broadcast) sum = sw::allreduce(world, 1, sw::op::sum);
  }
  comm& world;
  int events = 0;
  int sum = 0;
};

}  // namespace

TEST_CASE("an operation that makes a call is refused", "[fails][peers]") {
  const std::vector<std::function<void(comm&)>> calls{
      [](comm& world) { sw::barrier(world); }, [](comm& world) { sw::send(world, 1, 0); },
      [](comm& world) { static_cast<void>(sw::iallreduce(world, 1, sw::op::sum)); },
      [](comm& world) { const window<int> w{world, 1}; }};
  for (const auto& call : calls) {
    for (const bool blocking : {true, false}) {
      CHECK_MATCHES(
          error_of([&](comm& world) {
            const std::vector<long> ones(blocking ? 100000 : 1, 1);
            const auto add = [&](long a, long b) { return call(world), a + b; };
            static_cast<void>(blocking ? sw::allreduce(world, ones, add) : sw::iallreduce(world, ones, add).wait());
          }),
          "callbacks.cpp:[0-9]+: a reduction's operation or a growth policy cannot call shmwin");
    }
  }
}

TEST_CASE("a growth policy that makes a call is refused, and the window is intact") {
  on_ranks([](comm& world) {
    window<int, calling_policy> w{world, 1, calling_policy{&world}};
    EXPECT_THROWS("usage_error.*cannot call shmwin", w.append(2));
    w.sync();
    EXPECT(w.local().size() == 1);
  });
}

TEST_CASE("fills and observers may make calls") {
  on_ranks([](comm& world) {
    const auto fill = [&](std::span<int> part, std::size_t) {
      std::ranges::fill(part, sw::allreduce(world, 1, sw::op::sum));
    };
    EXPECT(std::ranges::count(sw::replicate<int>(world, 1000, fill), world.size()) == 1000);

    calling_observer watcher{world};
    world.observe(&watcher);
    int x = world.rank();
    sw::broadcast(world, x, 0);
    world.observe(nullptr);
    EXPECT(x == 0 && watcher.sum == world.size() && watcher.events == 1);
  });
}

TEST_CASE("a collective in one rank's fill or observer matches none outside", "[fails][peers]") {
  CHECK_MATCHES(
      error_of([](comm& world) {
        static_cast<void>(sw::replicate<int>(world, 9, [&](std::span<int>, std::size_t) { sw::barrier(world); }, 0));
      }),
      "mismatch_error.*barrier inside an observer or a fill");
  CHECK_MATCHES(error_of([](comm& world) {
                  calling_observer watcher{world};
                  int x = 0;
                  world.rank() == 0 ? void(world.observe(&watcher)) : void(sw::allreduce(world, 1, sw::op::sum));
                  const std::unique_ptr<comm, void (*)(comm*)> unobserve{&world, [](comm* c) { c->observe(nullptr); }};
                  sw::broadcast(world, x, 0);
                }),
                "allreduce.* inside an observer or a fill");
}

// Mismatches, deadlocks and departures between nodes end the job with a message.

#include <thread>

#include "fabric.hpp"

using namespace std::chrono_literals;

namespace {

using body = std::function<void(comm&)>;

/// On 2, 3 and 9 nodes, the ranks of the last node run `odd`, and the others `usual`.
void check_found(const body& usual, const body& odd, const std::string& pattern) {
  for (const cluster& shape : {cluster::of(2, 2), cluster::of(3), cluster::of(9), cluster{{0, 1}, 2, 0}}) {
    INFO(shape.ranks() << " ranks");
    const auto either = [&](comm& world) {
      world.node_of(world.rank()) == world.node_count() - 1 ? odd(world) : usual(world);
    };
    const std::string outcome = outcome_on(shape, either);
    CHECK_MATCHES(outcome, "^aborted: shmwin: rank [0-9]+ failed: .*" + pattern);
    CHECK_FALSE(outcome.contains("used the data"));
  }
}

/// For a call in which every rank needs every other's data.
body never_returning(const body& call) {
  return [=](comm& world) { call(world), std::fputs("used the data\n", stderr); };
}

body summing(const auto& in, auto op) {
  return never_returning([=](comm& world) { static_cast<void>(sw::allreduce(world, in, op)); });
}

body broadcasting_from(int root) {
  return [=](comm& world) {
    int x = 0;
    sw::broadcast(world, x, root < 0 ? world.size() + root : root);
  };
}

void meet(comm& world) { sw::barrier(world); }

void receive_from(comm& world, int source) {
  int x = 0;
  sw::recv(world, x, source);
}

}  // namespace

TEST_CASE("between nodes, the argument that differs is named", "[.][cluster]") {
  const auto sum = sw::op::sum;
  check_found(summing(1, sum), never_returning(meet),
              "collective 1 differs in its call: .*allreduce.* at mismatches.cpp.*barrier at mismatches.cpp");
  check_found(summing(1, sum), summing(std::vector(100000, 0), sum), "its length.*int x 1,.*int x 100000");
  check_found(summing(std::vector<int>{}, sum), summing(1, sum), "its length.*int x 0,.*int x 1");
  check_found(summing(1, sum), summing(1.0F, sum), "its element type.*int.*float");
  check_found(summing(1, sum), summing(1, sw::op::max), "its operation.*sum.*max");
  check_found(meet, [](comm& world) { sw::ibarrier(world).wait(); }, "its form");
  check_found(meet, [](comm&) {}, "barrier.*left the run");
  const auto exchanging = [](auto value) {
    return never_returning(
        [=](comm& world) { static_cast<void>(sw::alltoall(world, std::vector(9000 * uz(world.size()), value))); });
  };
  check_found(exchanging(1), exchanging(1.0F), "its element type.*alltoall");
  const auto scanning = [](int initial) {
    return [=](comm& world) { static_cast<void>(sw::exclusive_scan(world, 1, sw::op::sum, initial)); };
  };
  check_found(scanning(0), scanning(1), "its initial value");
  check_found(broadcasting_from(0), broadcasting_from(99), "root 99 is not among");
  check_found(broadcasting_from(99), broadcasting_from(0), "root 99 is not among");
}

TEST_CASE("mismatches in which no data arrives are found", "[.][cluster]") {
  check_found(broadcasting_from(0), broadcasting_from(-1), "collective 1 differs in its root");
  check_found(broadcasting_from(-1), broadcasting_from(0), "collective 1 differs in its root");
  const auto gathering_at = [](bool last) {
    return [=](comm& world) { static_cast<void>(sw::gatherv(world, 1, last ? world.size() - 1 : 0)); };
  };
  check_found(gathering_at(true), gathering_at(false), "collective 1 differs in its root");
  check_found(gathering_at(false), gathering_at(true), "collective 1 differs in its root");
  const auto testing = [](int root) {
    return [=](comm& world) {
      int x = 0;
      for (sw::request<> r = sw::ibroadcast(world, x, root < 0 ? world.size() - 1 : 0); !r.test();) {
      }
    };
  };
  check_found(testing(-1), testing(0), "collective 1 differs in its root");
}

TEST_CASE("roots that run ahead of other nodes hear of the first call that differed", "[.][cluster]") {
  const auto series = [](int later_root) {
    return [=](comm& world) {
      for (int i = 1; i <= 1000; ++i) broadcasting_from(i < 200 ? 0 : later_root)(world);
    };
  };
  check_found(series(0), series(-1), "collective 200 differs in its root");
  check_found(
      series(0), [&](comm& world) { std::this_thread::sleep_for(100ms), series(-1)(world); },
      "collective 200 differs in its root");
}

TEST_CASE("deadlocks through other nodes are found", "[.][cluster]") {
  const scoped_variable delay{"SHMWIN_DEADLOCK_DELAY", "60 ms"};
  const auto ring = [](comm& world) { receive_from(world, (world.rank() + 1) % world.size()); };
  check_found(ring, ring, "deadlock: .*rank 1 called recv.rank 2, tag 0. at mismatches.cpp");
  check_found(meet, [](comm& world) { receive_from(world, 0); }, "deadlock: .*(barrier.*recv|recv.*barrier)");
  const auto from_anyone = [](comm& world) { receive_from(world, sw::any_source); };
  check_found(from_anyone, from_anyone, "deadlock: .*recv.any rank");
  const auto long_sends = [](comm& world) {
    sw::send(world, std::vector(100000, 0), (world.rank() + 1) % world.size());
  };
  check_found(long_sends, long_sends, "deadlock: .*called send");
  check_found([](comm& world) { sw::iallreduce(world, 1, sw::op::sum).wait(); },
              [](comm& world) { receive_from(world, 0); }, "deadlock: .*wait at mismatches.cpp:[0-9]+ for iallreduce");
}

TEST_CASE("a slow rank on another node is no deadlock", "[.][cluster]") {
  const scoped_variable delay{"SHMWIN_DEADLOCK_DELAY", "1 ms"};
  const auto pipeline = [](comm& world) {
    for (int slow = 0; slow < world.size(); slow += 2) {
      if (world.rank() == slow) std::this_thread::sleep_for(120ms);
      if (world.rank() != slow) receive_from(world, (world.rank() + world.size() - 1) % world.size());
      if ((world.rank() + 1) % world.size() != slow) sw::send(world, 1, (world.rank() + 1) % world.size());
      if (world.rank() == slow) std::this_thread::sleep_for(120ms);
      EXPECT(sw::allreduce(world, std::vector(9000, 1), sw::op::sum).back() == world.size());
    }
  };
  CHECK(outcome_on(cluster::of(3, 2), pipeline) == "ended: ");
}

TEST_CASE("a cycle over nodes and communicators is printed, and the ranks go on", "[.][cluster]") {
  const scoped_variable delay{"SHMWIN_DEADLOCK_DELAY", "60 ms"};
  const auto crosswise = [](comm& world) {
    comm twin = world.split(0, 0).value();
    const std::jthread rescuer{
        [&, rank = world.rank()] { std::this_thread::sleep_for(700ms), rank == 0 ? meet(twin) : meet(world); }};
    meet(world.rank() == 0 ? world : twin);
  };
  CHECK_MATCHES(outcome_on(cluster::of(2), crosswise),
                "^ended: shmwin: possible deadlock: .*rank 0 called barrier.*rank 1 called barrier");
}

TEST_CASE("a rank that has left another node is missed, in run and outside it", "[.][cluster]") {
  const auto on_part = [](auto call) {
    return [=](comm& world) {
      if (std::optional<comm> part = world.split(0, 0)) call(*part);
      meet(world);
    };
  };
  const auto leave = on_part([](comm&) {});
  check_found(on_part(meet), leave, "called barrier .*has destroyed its communicator");
  check_found(on_part([](comm& part) { receive_from(part, part.size() - 1); }), leave,
              "waited in recv.*that rank has finished");
  for (const int nodes : {2, 3, 9}) {
    const auto reduce_without_last = [](comm& world) {
      if (world.rank() != world.size() - 1) static_cast<void>(sw::reduce(world, 1, sw::op::sum, 0));
    };
    CHECK_MATCHES(outcome_on(cluster::of(nodes), reduce_without_last, true),
                  "^aborted: .*called reduce.*has destroyed its communicator");
  }
}

TEST_CASE("a rank that has left is missed from any distance, though it answers no question", "[.][cluster]") {
  for (const int waiter : {10, 11}) {
    const auto alone = [=](comm& world) {
      if (world.rank() == waiter) std::this_thread::sleep_for(200ms), broadcasting_from(0)(world);
    };
    CHECK_MATCHES(outcome_on(cluster::of(12), alone, true),
                  "^aborted: .*called broadcast.*has destroyed its communicator");
  }
}

TEST_CASE("neighbours on different nodes that disagree on a halo", "[.][cluster]") {
  const scoped_variable deadlock_delay{"SHMWIN_DEADLOCK_DELAY", "50 ms"};
  const auto with_rings =
      [](const std::function<void(sw::halo<int, backend>&, sw::halo<int, backend>&, std::span<int>)>& use) {
        return [=](comm& world) {
          const sw::grid<1> ring{world, {world.size()}, 1, {true}};
          std::array halos{sw::make_halo<int>(world, ring), sw::make_halo<int>(world, ring)};
          std::array<int, 3> field{};
          use(halos[0], halos[1], field);
        };
      };
  const body usual = with_rings([](auto& one, auto&, std::span<int> field) { one.exchange(field); });
  check_found(usual, with_rings([](auto&, auto& other, std::span<int> field) { other.exchange(field); }),
              "(deadlock.*exchange.halo 2. at mismatches.cpp|exchange.halo 2.*that rank has finished)");
  check_found(usual, with_rings([](auto& one, auto&, std::span<int> field) { one.accumulate(field, sw::op::sum); }),
              "differ in the direction of a halo.*accumulate.halo 1.");
}

TEST_CASE("a rank that leaves its time loop early is a deadlock of halos between nodes", "[.][cluster]") {
  const scoped_variable deadlock_delay{"SHMWIN_DEADLOCK_DELAY", "50 ms"};
  const auto time_loop = [](comm& world) {
    const sw::grid<1> line{world, {4 * world.size()}};
    auto halo = sw::make_halo<double>(world, line);
    std::vector<double> field(line.size());
    for (int step = 0; step < (world.rank() == 0 ? 10 : 20); ++step) halo.exchange(field);
    meet(world);
  };
  for (const cluster& shape : {cluster::of(4), cluster::of(3, 2)})
    CHECK_MATCHES(outcome_on(shape, time_loop), "^aborted: .*deadlock: these ranks wait for each other");
}

TEST_CASE("a deadlock of 260 ranks is found", "[.][cluster]") {
  const scoped_variable deadlock_delay{"SHMWIN_DEADLOCK_DELAY", "200 ms"};
  const auto ring = [](comm& world) { receive_from(world, (world.rank() + 1) % world.size()); };
  CHECK_MATCHES(outcome_on({{0, 1}, 130}, ring), "^aborted: .*deadlock: .*called recv");
}

TEST_CASE("a request that an exception destroys gives up in a deadlock between nodes", "[.][cluster]") {
  const scoped_variable deadlock_delay{"SHMWIN_DEADLOCK_DELAY", "50 ms"};
  const auto throw_with_request = [](comm& world) {
    const sw::request<> pending = sw::ibarrier(world);
    throw std::domain_error{"negative density"};
  };
  check_found([](comm& world) { receive_from(world, world.size() - 1); }, throw_with_request, "negative density");
}

TEST_CASE("the ranks of a node that pass different node arrays are a mismatch, and so are nodes", "[.][cluster]") {
  for (const int first_odd_rank : {2, 3}) {
    const auto reduce = [=](comm& world) {
      std::array arrays{sw::make_node_array<int>(world, 3), sw::make_node_array<int>(world, 3)};
      sw::allreduce_nodes(world, arrays.at(world.rank() >= first_odd_rank ? 1 : 0), sw::op::sum);
    };
    CHECK_MATCHES(outcome_on(cluster::of(2, 2), reduce), "^aborted: .*differs in its window");
  }
}

TEST_CASE("data of a different call is not used, although its sender never answers", "[.][cluster]") {
  const auto broadcast_other_type = [](comm& world) {
    int integer = 0;
    float real = 1;
    world.rank() == 0 ? sw::broadcast(world, real, 0) : sw::broadcast(world, integer, 0);
    if (world.rank() != 0) std::fputs("used the data\n", stderr);
    std::this_thread::sleep_for(20s);
  };
  CHECK_MATCHES(outcome_on(cluster::of(2), broadcast_other_type),
                "^aborted: [^\n]*rank 0 sent the data of a different call");
}

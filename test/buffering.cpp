// How far a sender can get ahead of its receiver.
#include <algorithm>
#include <chrono>
#include <random>
#include <thread>

#include "harness.hpp"

using namespace std::chrono_literals;

namespace {

/// Without calling the library.
void await_value(const std::atomic_ref<int>& flag, int value) {
  for (int patience = 10000; flag < value && patience > 0; --patience) std::this_thread::sleep_for(1ms);
  EXPECT(flag == value);
}

}  // namespace

TEST_CASE("an inbox takes 1024 messages or 256 KiB while its rank is elsewhere", "[peers]") {
  on_ranks([](comm& world) {
    comm& node = world.node();
    window<int> sent{node, 1};
    const std::atomic_ref rounds{sent.all()[0]};
    for (int round = 1; const std::size_t bytes : {1U, 37U, 256U, 513U, 600U, 1025U, 4096U}) {
      const std::size_t count = node.size() > 1 ? std::min<std::size_t>(1024, (256U << 10U) / bytes) : 0;
      std::vector<char> data(bytes);
      for (std::size_t i = 0; node.rank() == 0 && i < count; ++i) sw::send(node, data, 1);
      if (node.rank() == 0) rounds = round;
      await_value(rounds, round++);
      for (std::size_t i = 0; node.rank() == 1 && i < count; ++i) EXPECT(sw::recv(node, data, 0).count == bytes);
      sw::barrier(node);
    }
  });
}

TEST_CASE("long isends arrive wherever their sender leaves the library, and leave the inbox empty", "[peers]") {
  on_ranks([](comm& world) {
    comm& node = world.node();
    window<int> flags{node, 2};
    const std::atomic_ref received{flags.all()[0]};
    const std::atomic_ref refilled{flags.all()[1]};
    std::mt19937 random{test_seed()};
    for (int round = 1; node.size() > 1 && round <= 24; ++round) {
      std::vector<std::vector<std::int64_t>> messages(round % 8 == 0 ? 40 : 1 + random() % 3);
      std::vector<sw::request<>> requests;
      for (int tag = 0; std::vector<std::int64_t>& m : messages) {
        m = data_of(node.rank() == 0 ? tag : -1, 16385 + random() % (messages.size() > 3 ? 9000 : 200000));
        if (node.rank() < 2)
          requests.push_back(node.rank() == 0 ? sw::isend(node, m, 1, tag) : sw::irecv(node, m, 0, tag));
        ++tag;
      }
      const auto stays = std::chrono::microseconds{random() % 3 * (random() % 100)};
      std::vector<char> page(4096);
      sw::barrier(node);
      if (node.rank() == 0) {
        for (const auto start = std::chrono::steady_clock::now(); std::chrono::steady_clock::now() - start < stays;)
          static_cast<void>(requests.back().test());
        await_value(received, round);
        sw::wait_all(requests);
        for (int i = 0; i < 64; ++i) sw::send(node, page, 1);
        refilled = round;
      } else if (node.rank() == 1) {
        sw::wait_all(requests);
        received = round;
        await_value(refilled, round);
        for (int tag = 0; const std::vector<std::int64_t>& m : messages) EXPECT(m == data_of(tag++, m.size()));
        for (int i = 0; i < 64; ++i) sw::recv(node, page, 0);
      }
    }
  });
}

TEST_CASE("a sender is held back while its receiver is still consuming", "[peers]") {
  on_ranks([](comm& world) {
    using time = std::chrono::steady_clock::time_point;  // all ranks of a test share one clock
    constexpr std::size_t count = 20000;
    std::vector<time> message(4096 / sizeof(time));
    std::vector<time> sent;
    std::vector<time> received;
    for (std::size_t i = 0; world.rank() == 1 && i < count; ++i) {
      message[0] = std::chrono::steady_clock::now();
      sw::send(world, message, 0);
    }
    for (std::size_t i = 0; world.rank() == 0 && i < count; ++i) {
      if (i % 100 == 0) std::this_thread::sleep_for(1ms);
      EXPECT(!sw::try_probe(world, 1, 99));  // this empties the inbox
      sw::recv(world, message, 1);
      sent.push_back(message[0]);
      received.push_back(std::chrono::steady_clock::now());
    }
    for (std::size_t i = 0; i + count / 4 < sent.size(); ++i) EXPECT(sent[i + count / 4] > received[i]);
  });
}

TEST_CASE("a program that sends everything first completes") {
  on_ranks([](comm& world) {
    const int next = (world.rank() + 1) % world.size();
    std::vector<int> data(1024);
    for (data[0] = 0; data[0] < 2500; ++data[0]) sw::send(world, data, next);
    sw::barrier(world);
    for (int i = 0; i < 2500; ++i) EXPECT(sw::recv(world, data, sw::any_source).count == 1024 && data[0] == i);
    sw::barrier(world);

    std::vector<int> long_data(4300);
    for (long_data[0] = 0; long_data[0] < 500; ++long_data[0]) sw::send(world, long_data, world.rank());
    for (int i = 0; i < 500; ++i) EXPECT(sw::recv(world, long_data, world.rank()).count == 4300 && long_data[0] == i);
  });
}

// Messages: matching, errors, and what is found when the ranks finish.
#include <algorithm>
#include <climits>
#include <numeric>
#include <stdexcept>

#include "harness.hpp"

namespace {

int next_rank(const comm& world) { return (world.rank() + 1) % world.size(); }
int previous_rank(const comm& world) { return (world.rank() + world.size() - 1) % world.size(); }

}  // namespace

TEST_CASE("all ranks may send before any receives, to themselves too") {
  on_ranks([](comm& world) {
    sw::send(world, data_of(world.rank(), 512), next_rank(world));
    sw::send(world, data_of(99, 100000), world.rank(), 1);
    std::vector<std::int64_t> got(600);
    EXPECT(sw::recv(world, got, previous_rank(world)) == sw::status{previous_rank(world), 0, 512});
    EXPECT(std::ranges::equal(std::span{got}.first(512), data_of(previous_rank(world), 512)));
    EXPECT(sw::recv_message<std::int64_t>(world, world.rank(), 1).values == data_of(99, 100000));
  });
}

TEST_CASE("messages of every length go round a ring, whether or not the kernel copies") {
  for (const bool denied : {false, true}) {
    kernel_copies.denied = denied;
    on_ranks([](comm& world) {
      for (const std::size_t n :
           {0U, 4U, 5U, 512U, 513U, 2048U, 2049U, 4096U, 4097U, 6144U, 8192U, 8193U, 16384U, 16385U, 200001U}) {
        on_all_buffer_kinds(world, n, n, [&](std::span<std::int64_t> in, std::span<std::int64_t> out) {
          EXPECT(sw::sendrecv(world, in, next_rank(world), out, previous_rank(world)).count == n);
          EXPECT(std::ranges::equal(out, data_of(previous_rank(world), n)));
          sw::sendrecv(world, out, previous_rank(world), out, next_rank(world));
          EXPECT(std::ranges::equal(out, in));
          std::ranges::fill(out, 0);
          sw::wait_all(std::array{sw::isend(world, in, next_rank(world)), sw::irecv(world, out, previous_rank(world))});
          EXPECT(std::ranges::equal(out, data_of(previous_rank(world), n)));
          if (world.rank() == 1) sw::send(world, in, 0);
          if (world.rank() == 0 && world.size() > 1)
            EXPECT(sw::recv(world, out, 1).count == n && std::ranges::equal(out, data_of(1, n)));
        });
      }
    });
  }
  kernel_copies.denied = false;
}

TEST_CASE("receives are matched in the order in which they were made") {
  on_ranks([](comm& world) {
    std::array<int, 3> got{};
    sw::request<> first = sw::irecv(world, got[0], previous_rank(world), 7);
    sw::request<> cancelled = sw::irecv(world, got[2], sw::any_source, 7);
    sw::request<> second = sw::irecv(world, got[1], previous_rank(world), 7);
    static_cast<void>(sw::irecv(world, got[2], sw::any_source, sw::any_tag));
    EXPECT(!first.test() && cancelled.cancel() && cancelled.wait().cancelled);
    sw::barrier(world);
    for (const int x : {1, 2}) sw::send(world, x, next_rank(world), 7);
    EXPECT(second.wait().count == 1 && !first.cancel() && first.wait().tag == 7);
    EXPECT(got == std::array{1, 2, 0});
  });
}

TEST_CASE("any_source hears from the process, the node and other nodes") {
  on_ranks([](comm& world) {
    sw::send(world, world.rank(), 0, INT_MAX);
    sw::send(world.node(), -1, 0, INT_MAX);  // another communicator's, which must not match
    std::vector<int> seen(uz(world.size()));
    for (int i = 0; world.rank() == 0 && i < world.size(); ++i) {
      int from = -1;
      const sw::status s = sw::recv(world, from, sw::any_source, sw::any_tag);
      EXPECT(s == sw::status{from, INT_MAX, 1} && ++seen[uz(from)] == 1);
    }
    for (int i = 0; world.node().rank() == 0 && i < world.node().size(); ++i) {
      EXPECT(sw::recv_message<int>(world.node(), i, INT_MAX).values == std::vector{-1});
    }
  });
}

TEST_CASE("no_rank does nothing") {
  on_ranks([](comm& world) {
    int x = 3;
    sw::send(world, x, sw::no_rank);
    EXPECT(sw::recv(world, x, sw::no_rank) == sw::status{} &&
           sw::irecv(world, x, sw::no_rank).wait().source == sw::no_rank);
    EXPECT(sw::sendrecv(world, x, sw::no_rank, x, sw::no_rank).count == 0 && sw::isend(world, x, sw::no_rank).test());
    EXPECT(sw::probe(world, sw::no_rank) == sw::envelope{} &&
           sw::recv(world, x, sw::claim(world, sw::no_rank)).count == 0);
    EXPECT(sw::recv_message<int>(world, sw::no_rank).values.empty() && x == 3);
  });
}

TEST_CASE("a message that does not fit is the receiver's error, and later ones still arrive") {
  on_ranks([](comm& world) {
    const int from = previous_rank(world);
    std::vector<sw::request<>> sends;
    for (const std::size_t bytes : {12U, 400000U, 7U, 400001U, 400000U, 4U})
      sends.push_back(sw::isend(world, std::vector<char>(bytes, 1), next_rank(world)));
    std::array<int, 2> out{5, 5};
    EXPECT_THROWS("usage_error.*recv.*messages.cpp.* has 12 bytes, but the buffer has only 8",
                  sw::recv(world, out, from));
    EXPECT_THROWS("usage_error.*irecv.*has 400000 bytes", sw::irecv(world, out, from).wait());
    EXPECT_THROWS("usage_error.*has 7 bytes, which is no whole number", sw::recv(world, out, from));
    EXPECT_THROWS("usage_error.*no whole number", sw::recv_message<int>(world, from));
    EXPECT(sw::claim(world, from).bytes == 400000);
    EXPECT(out == std::array{5, 5} && sw::recv(world, out, from).count == 1);
    sw::wait_all(sends);

    EXPECT_THROWS("usage_error.*destination -1 is not among", sw::send(world, 1, -1));
    EXPECT_THROWS("usage_error.*destination any_source", sw::isend(world, 1, sw::any_source));
    EXPECT_THROWS("usage_error.*tag any_tag", sw::send(world, 1, 0, sw::any_tag));
    EXPECT_THROWS("usage_error.*source", sw::recv(world, out, world.size()));
    EXPECT_THROWS("usage_error.*tag -1", sw::try_probe(world, 0, -1));
  });
}

TEST_CASE("a receiver that is flooded while it waits for something else loses nothing") {
  on_ranks([](comm& world) {
    constexpr int count = 3000;
    for (int i = 0; i < count; ++i) sw::send(world, std::vector(i % 3 == 0 ? 300 : 1, i), 0, i);
    sw::barrier(world);
    for (int i = count; world.rank() == 0 && i-- > 0;) {
      for (int from = 0; from < world.size(); ++from) EXPECT(sw::recv_message<int>(world, from, i).values.back() == i);
    }
    EXPECT(!sw::try_claim(world, sw::any_source, sw::any_tag));
  });
}

TEST_CASE("an empty message orders accesses to a window") {
  on_ranks([](comm& world) {
    comm& node = world.node();
    window<int> w{node, 1};
    const std::span<int> nothing;
    for (int round = 1; round <= 500; ++round) {
      w.local()[0] = round;
      sw::sendrecv(node, nothing, next_rank(node), nothing, previous_rank(node));
      EXPECT(w.segment(previous_rank(node))[0] == round);
      sw::sendrecv(node, nothing, previous_rank(node), nothing, next_rank(node), 1);
    }
  });
}

TEST_CASE("what is forgotten is reported when the ranks finish", "[fails]") {
  CHECK_MATCHES(
      error_of([](comm& world) { sw::send(world, 1.0, world.rank() == world.size() - 1 ? 0 : sw::no_rank, 42); }),
      std::string{asked().is_here(0) ? "^usage" : "^peer"} +
          "_error.*rank 0 never received the message of 8 bytes from source [0-9]+ with tag 42");
  int x = 0;
  sw::request<> outlives;
  CHECK_MATCHES(
      error_of([&](comm& world) {
        if (world.rank() == 0) outlives = sw::irecv(world, x, sw::any_source, 3);
      }),
      "rank 0 finished while its request from irecv\\(any rank, tag 3\\) at messages.cpp:[0-9]+ was still pending");
}

TEST_CASE("a wait for a rank that has finished, failed or is late ends", "[fails][peers]") {
  const auto on_first = [](auto action, const sw::options& opts = {}) {
    return error_of([=](comm& world) { world.rank() == 0 ? action(world) : void(); }, opts);
  };
  CHECK_MATCHES(on_first([](comm& world) { static_cast<void>(sw::probe(world, sw::any_source)); }),
                "mismatch_error.*probe.*all other ranks have finished");
  CHECK_MATCHES(on_first([](comm& world) { sw::send(world, std::vector<int>(100000), 1); }),
                "mismatch_error.*send\\(rank 1, tag 0\\).*has finished|never received");
  CHECK_MATCHES(error_of([](comm& world) { static_cast<void>(sw::recv_message<int>(world, next_rank(world), 4)); },
                         {.timeout = std::chrono::milliseconds{100}}),
                "timeout_error.*waited in recv\\(rank [0-9]+, tag 4\\) at messages.cpp");
  CHECK_MATCHES(error_of([](comm& world) {
                  const std::vector<int> data(100000);
                  const sw::request<> sending = sw::isend(world, data, next_rank(world));
                  if (world.rank() == 1) throw std::domain_error{"negative density"};
                  static_cast<void>(sw::probe(world, 1, 9));
                }),
                "negative density");
}

TEST_CASE("a message may be longer than 2^32 bytes", "[.][gigabytes][across]") {
  on_ranks([](comm& world) {
    std::vector<char> data(world.rank() < 2 ? (std::size_t{1} << 32U) + 5 : 0);
    if (world.rank() == 0) {
      data[data.size() / 2] = data.back() = 7;
      sw::send(world, data, 1);
    } else if (world.rank() == 1) {
      EXPECT(sw::recv(world, data, 0).count == data.size() && data[data.size() / 2] == 7 && data.back() == 7);
    }
  });
}

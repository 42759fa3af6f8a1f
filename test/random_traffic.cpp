// Random messages against a model of MPI's matching.
#include <algorithm>
#include <random>

#include "programs.hpp"

namespace {

struct planned_message {
  int source, dest, tag;
  std::size_t length;
  int id;
};

/// All messages of all ranks, in the order in which each sends them.
std::vector<planned_message> plan_traffic(int ranks, unsigned seed, int count) {
  constexpr std::array<std::size_t, 10> edges{1, 4, 40, 512, 1024, 2048, 4096, 6144, 16384, 30000};  // in elements
  std::mt19937 random{seed};
  std::vector<planned_message> all;
  for (int id = 0; id < count * ranks; ++id) {
    const std::size_t length = edges[random() % (random() % 3 == 0 ? edges.size() : 3)] + random() % 3 - 1;
    all.push_back({id % ranks, static_cast<int>(random() % uz(ranks)), static_cast<int>(random() % 12), length, id});
  }
  return all;
}

/// The messages that a rank has yet to match. Senders may overtake each other, but none overtakes itself.
class matching_model {
 public:
  matching_model(const std::vector<planned_message>& all, int rank) {
    std::ranges::copy_if(all, std::back_inserter(left), [&](const planned_message& m) { return m.dest == rank; });
  }

  /// The message that a receive of `tag` must have got, given that it came from `source`.
  planned_message take(int source, int tag) {
    const auto first = std::ranges::find_if(
        left, [&](const planned_message& m) { return m.source == source && (tag == sw::any_tag || m.tag == tag); });
    EXPECT(first != left.end());
    const planned_message m = *first;
    left.erase(first);
    return m;
  }

  std::vector<planned_message> left;
};

void expect_message(const planned_message& m, sw::status s, std::span<const std::int64_t> data) {
  EXPECT(s == sw::status{m.source, m.tag, m.length} &&
         std::ranges::equal(data.first(m.length), data_of(m.id, m.length)));
}

/// Receives one message that matches, in one of five ways.
sw::status receive_somehow(comm& world, std::span<std::int64_t> room, int source, int tag, std::size_t way) {
  if (way == 0) return sw::recv(world, room, source, tag);
  if (way == 1) return sw::irecv(world, room, sw::claim(world, source, tag)).wait();
  if (way == 2) {
    const sw::message<std::int64_t> m = sw::recv_message<std::int64_t>(world, source, tag);
    std::ranges::copy(m.values, room.begin());
    return {m.source, m.tag, m.values.size()};
  }
  std::optional<sw::envelope> e;
  while (!e) e = way == 3 ? sw::probe(world, source, tag) : sw::try_probe(world, source, tag);
  return sw::recv(world, room.first(e->bytes / 8), e->source, e->tag);
}

}  // namespace

void run_random_traffic(comm& world, unsigned seed, int count) {
  const std::vector<planned_message> all = plan_traffic(world.size(), seed, count);
  matching_model model{all, world.rank()};
  std::mt19937 random{seed + 1 + static_cast<unsigned>(world.rank())};
  std::vector<sw::request<>> requests;

  // Some receives are made early, and name their source, so that the model knows what each must get.
  struct early_receive {
    planned_message expected;
    std::vector<std::int64_t> room;
  };
  std::vector<early_receive> early(model.left.size() / 2);
  for (early_receive& e : early) {
    const planned_message pick = model.left[random() % model.left.size()];
    const int tag = random() % 3 == 0 ? sw::any_tag : pick.tag;
    e.expected = model.take(pick.source, tag);
    e.room.resize(e.expected.length + 1);
    requests.push_back(sw::irecv(world, e.room, pick.source, tag));
  }
  for (const planned_message& m : all) {
    if (m.source != world.rank()) continue;
    if (m.length <= 512 && random() % 2 == 0) {
      sw::send(world, data_of(m.id, m.length), m.dest, m.tag);
    } else {
      requests.push_back(sw::isend(world, data_of(m.id, m.length), m.dest, m.tag));
    }
  }
  window<std::int64_t> shared{world, 30001};
  std::vector<std::int64_t> own(30001);
  while (!model.left.empty()) {
    const planned_message pick = model.left[random() % model.left.size()];
    const int source = random() % 3 == 0 ? sw::any_source : pick.source;
    const int tag = random() % 3 == 0 ? sw::any_tag : pick.tag;
    const std::span room = random() % 2 == 0 ? shared.local() : own;
    const sw::status s = receive_somehow(world, room, source, tag, random() % 5);
    EXPECT(source == sw::any_source || s.source == source);
    expect_message(model.take(s.source, tag), s, room);
  }
  while (!sw::wait_some(requests).empty()) {
  }
  for (std::size_t i = 0; i < early.size(); ++i) expect_message(early[i].expected, requests[i].wait(), early[i].room);
  sw::barrier(world);
}

TEST_CASE("random traffic is matched as MPI would match it", "[random][wide]") {
  on_ranks([](comm& world) {
    run_random_traffic(world, test_seed(), 1500 / world.size() + 10);
    std::optional<comm> part = world.split(world.rank() % 2, -world.rank());
    if (part) run_random_traffic(*part, test_seed(), 20);
  });
}

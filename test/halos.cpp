// Halos by indices: random plans against a serial model, and what goes wrong.
#include <algorithm>
#include <chrono>
#include <numeric>
#include <optional>
#include <random>
#include <thread>

#include "programs.hpp"

namespace {

using word = std::int64_t;
using word_halo = sw::halo<word, backend>;

/// Not commutative, nor even associative, so that any other order shows.
constexpr auto in_order = [](word a, word b) { return (a * 31 + b) % 1000003; };

/// What one rank wants. Every rank draws the same numbers, and so knows all of these.
struct wants {
  std::size_t length = 0;  // of its own array
  std::vector<std::pair<int, std::vector<std::size_t>>> indices;
  std::vector<std::uint32_t> places;  // of its ghosts, among twice as many
};

class plan_model {
 public:
  plan_model(comm& world, std::mt19937& random)
      : world_(world), all_(uz(world.size())), has_places_(random() % 2 == 0) {
    for (wants& w : all_) w.length = random() % 4 == 0 ? random() % 3 : random() % 3000;
    for (wants& w : all_) draw(w, random);
    std::vector<sw::parcel<std::size_t>> parcels;
    for (const auto& [owner, indices] : own().indices) parcels.push_back({owner, indices});
    halo_ = has_places_ ? sw::make_halo<word>(world, parcels, own().places) : sw::make_halo<word>(world, parcels);
    EXPECT(halo_.ghost_count() == own().places.size());
  }

  /// A call's arrays, what they should hold after it, and its request.
  struct round {
    std::vector<word> owned, ghosts;
    std::vector<word> expected_owned, expected_ghosts;
    sw::request<> pending;
  };

  void start(round& r, int number, bool accumulates, bool blocks) {
    const int me = world_.rank();
    r.expected_owned = r.owned = data_of(number + me, own().length);
    r.expected_ghosts = r.ghosts = data_of(-number - me, ghost_room(own()));
    for (int rank = 0; rank < world_.size(); ++rank) {
      for (std::size_t k = 0; const auto& [owner, indices] : all_[uz(rank)].indices) {
        for (const std::size_t index : indices) {
          const std::size_t place = has_places_ ? all_[uz(rank)].places[k++] : k++;
          if (accumulates && owner == me)
            r.expected_owned[index] = in_order(r.expected_owned[index], datum(-number - rank, place));
          if (!accumulates && rank == me) r.expected_ghosts[place] = datum(number + owner, index);
        }
      }
    }
    if (blocks) return accumulates ? halo_.accumulate(r.ghosts, r.owned, in_order) : halo_.exchange(r.owned, r.ghosts);
    r.pending = accumulates ? halo_.iaccumulate(r.ghosts, r.owned, in_order) : halo_.iexchange(r.owned, r.ghosts);
  }

 private:
  [[nodiscard]] const wants& own() const { return all_[uz(world_.rank())]; }
  [[nodiscard]] std::size_t ghost_room(const wants& w) const { return w.places.size() * (has_places_ ? 2 : 1); }

  void draw(wants& w, std::mt19937& random) const {
    for (std::size_t parcels = random() % 5; parcels > 0; --parcels) {
      auto& [owner, indices] = w.indices.emplace_back(random() % all_.size(), std::vector<std::size_t>{});
      const std::size_t length = all_[uz(owner)].length;
      for (std::size_t runs = random() % (random() % 2 == 0 ? 3 : 40); length != 0 && runs > 0; --runs) {
        const std::size_t first = random() % length;
        const std::size_t end = std::min(length, first + 1 + (random() % 3 == 0 ? random() % 900 : 0));
        for (std::size_t i = first; i < end; ++i) indices.push_back(i);
      }
      w.places.resize(w.places.size() + indices.size());
    }
    std::ranges::iota(w.places, random() % (w.places.size() + 1));
    std::shuffle(w.places.begin(), w.places.begin() + std::ssize(w.places) / 3, random);
  }

  comm& world_;
  std::vector<wants> all_;
  bool has_places_;
  word_halo halo_;
};

/// Each rank has the first element of the next one's array.
word_halo ring_of(comm& world) {
  const std::array first{0};
  return sw::make_halo<word>(world, {{(world.rank() + 1) % world.size(), first}});
}

}  // namespace

void run_random_halos(comm& world, unsigned seed, int calls) {
  std::mt19937 random{seed};
  std::array<std::optional<plan_model>, 3> plans;
  std::array<plan_model::round, 4> rounds;
  const auto finish = [](plan_model::round& r) {
    r.pending.wait();
    EXPECT(r.owned == r.expected_owned && r.ghosts == r.expected_ghosts);
  };
  for (int call = 1; call <= calls; ++call) {
    std::optional<plan_model>& plan = plans.at(random() % plans.size());
    if (random() % 8 == 0 || !plan) plan.emplace(world, random);  // the old one's requests go on
    if (random() % (16 * uz(world.size())) == uz(world.rank()))
      std::this_thread::sleep_for(std::chrono::milliseconds{2});
    plan_model::round& r = rounds.at(random() % rounds.size());
    finish(r);
    const std::size_t form = random() % 6;
    plan->start(r, call, form % 2 == 0, form < 2);
  }
  for (plan_model::round& r : rounds) finish(r);
}

TEST_CASE("random halos agree with a serial model", "[random]") {
  on_ranks([](comm& world) {
    run_random_halos(world, test_seed(), 200);
    std::optional<comm> part = world.split(world.rank() % 2, -world.rank());
    for (comm* ranks : {&world.node(), part ? &*part : nullptr}) run_random_halos(*ranks, test_seed() + 1, 30);
    EXPECT(memory_of_node(world).used == 0);
  });
}

TEST_CASE("ghosts may lie in the array of the owned elements", "[wide]") {
  on_ranks([](comm& world) {
    const int next = (world.rank() + 1) % world.size();
    const word mine = 10L * world.rank();
    const std::array<short, 2> indices{2, 0};
    word_halo at_the_end = sw::make_halo<word>(world, {sw::parcel{next, indices}});
    std::vector<word> field{mine, mine + 1, mine + 2, -1, -1};
    at_the_end.exchange(field);
    EXPECT(field == std::vector{mine, mine + 1, mine + 2, 10L * next + 2, 10L * next});
    at_the_end.iaccumulate(std::span{field}, sw::op::sum).wait();
    EXPECT(field[0] == 2 * mine && field[1] == mine + 1 && field[2] == 2 * mine + 4);

    // Elements that are ghosts too are sent as they were before the call.
    std::vector<int> all(1000);
    std::ranges::iota(all, 0);
    word_halo shift = sw::make_halo<word>(world, {{next, all}}, all);
    field = data_of(world.rank(), all.size());
    shift.iexchange(field).wait();
    EXPECT(field == data_of(next, all.size()));
  });
}

TEST_CASE("a halo takes any buffers, and elements of any size and alignment") {
  struct alignas(256) wide {
    std::array<char, 3> letters;
  };
  on_ranks([](comm& world) {
    const int next = (world.rank() + 1) % world.size();
    word_halo ring = ring_of(world);
    word ghost = -1;
    ring.iexchange(word{world.rank()}, ghost).wait();
    EXPECT(ghost == next);

    window<word> shared{world, 2};
    shared.local()[0] = 7;
    sw::request<> pending = ring.iexchange(shared.local().first(1), std::span{&ghost, 1});
    shared = {};
    ring = {};
    pending.wait();
    EXPECT(ghost == 7);

    const std::array both{1, 0};
    auto letters = sw::make_halo<wide>(world, {{next, both}});
    std::array<wide, 4> field{wide{{'a', 'b', 'c'}}, wide{{'d', 'e', 'f'}}};
    letters.exchange(field);
    letters.accumulate(field, [](wide a, const wide& b) {
      return a.letters[0] = reinterpret_cast<std::uintptr_t>(&b) % alignof(wide) == 0 ? b.letters[2] : '?', a;
    });
    EXPECT(field[0].letters[0] == 'c' && field[1].letters[0] == 'f' && field[2].letters[1] == 'e');
  });
}

TEST_CASE("no update is lost where ranks accumulate into the same elements", "[peers]") {
  word of_process = 0;
  on_ranks([&](comm& world) {
    const auto add_slowly = [](word left, word right) {
      std::this_thread::sleep_for(std::chrono::microseconds{300});
      return left + right;
    };
    word_halo ring = ring_of(world);
    auto of_node = sw::make_node_array<word>(world, 1);
    for (int step = 0; step < 10; ++step) {
      ring.accumulate(word{1}, of_node.all(), add_slowly);
      ring.iaccumulate(word{1}, of_process, add_slowly).wait();
    }
    sw::barrier(world);
    EXPECT(of_node.all()[0] == 10L * world.node().size() && of_process == 10L * asked().threads);
  });
}

TEST_CASE("a halo does not hide that its communicator is gone", "[fails][peers]") {
  const auto error_when = [](bool keeps_halo, const std::function<void(comm&, word_halo&)>& wait) {
    const scoped_variable no_detection{"SHMWIN_DEADLOCK_DELAY", "off"};
    return error_of(
        [&](comm& world) {
          std::optional<comm> part = world.split(0, 0);
          if (!part) return;
          const window<int> kept{*part, 1};
          word_halo ring = ring_of(*part);
          if (world.rank() != 0) return wait(*part, ring);
          part.reset();
          if (!keeps_halo) ring = {};
          static_cast<void>(sw::recv_message<int>(world, 1));
        },
        {.timeout = std::chrono::seconds{20}});
  };
  CHECK_MATCHES(error_when(true, [](comm& part, word_halo&) { sw::barrier(part); }),
                "^mismatch_error.*rank 0 has destroyed its communicator");
  CHECK_MATCHES(error_when(false,
                           [](comm&, word_halo& ring) {
                             word ghost = 0;
                             ring.exchange(word{1}, ghost);
                           }),
                "^mismatch_error.*waited in exchange.*that rank has finished");
}

TEST_CASE("a rank waits for its neighbours only", "[peers]") {
  on_ranks([](comm& world) {
    const std::vector<int> indices(world.rank() == 0 && world.size() > 2 ? 1 : 0);
    word_halo pair = sw::make_halo<word>(world, {{1, indices}});
    const bool is_last = world.rank() == world.size() - 1;
    int go = 0;
    if (is_last) sw::recv(world, go, 0);
    std::vector<word> ghosts(indices.size());
    for (word step = 0; step < 100; ++step) {
      pair.exchange(step + world.rank(), ghosts);
      EXPECT(ghosts == std::vector(indices.size(), step + 1));
    }
    if (world.rank() == 0) sw::send(world, go, world.size() - 1);
  });
}

TEST_CASE("many halos are in flight at once, in any order, after their communicator is gone") {
  on_ranks([](comm& world) {
    std::optional<comm> part = world.split(0, 0);
    std::vector<word_halo> rings(70);
    for (word_halo& ring : rings) ring = ring_of(part.value());  // NOLINT(bugprone-unchecked-optional-access)
    part.reset();
    std::vector<word> ghosts(rings.size());
    std::vector<sw::request<>> pending;
    for (std::size_t k = 0; k < rings.size(); ++k) {
      const std::size_t i = world.rank() % 2 == 0 ? k : rings.size() - 1 - k;
      pending.push_back(rings[i].iexchange(static_cast<word>(i), ghosts[i]));
    }
    sw::wait_all(pending);
    for (word i = 0; const word ghost : ghosts) EXPECT(ghost == i++);
  });
}

TEST_CASE("a bad plan is an error on all ranks, and a bad array on its own") {
  on_ranks([](comm& world) {
    const bool is_last = world.rank() == world.size() - 1;
    const std::array good{0, 4};
    const std::array negative{0, is_last ? -3 : 1};
    EXPECT_THROWS("usage_error: shmwin: make_halo on rank .* at halos.cpp.*the owner 999 is not among",
                  sw::make_halo<word>(world, {{is_last ? 999 : 0, good}}));
    EXPECT_THROWS("usage_error.*the index -3 into the array of rank 0", sw::make_halo<word>(world, {{0, negative}}));
    EXPECT_THROWS("usage_error.*the place -3", sw::make_halo<word>(world, {{0, good}}, negative));
    EXPECT_THROWS("usage_error.*two ghosts have the place 5",
                  sw::make_halo<word>(world, {{0, good}}, {5, is_last ? 5 : 6}));
    EXPECT_THROWS("usage_error.*3 places for 2 ghosts", sw::make_halo<word>(world, {{0, good}}, {1, 2, 3}));
    EXPECT_THROWS("usage_error: shmwin: exchange at halos.cpp.*the halo is empty",
                  word_halo{}.exchange(std::span<word>{}));

    const int next = (world.rank() + 1) % world.size();
    word_halo plain = sw::make_halo<word>(world, {{next, good}});
    word_halo placed = sw::make_halo<word>(world, {{next, good}}, {9, 6});
    std::vector<word> field(10, 1);
    const auto first = [&](std::size_t count) { return std::span{field}.first(count); };
    if (is_last) {
      EXPECT_THROWS("usage_error: shmwin: exchange at halos.cpp.*wants the index 4, but the array has 4 elements$",
                    plain.exchange(first(4), std::span{field}.last(2)));
      EXPECT_THROWS("usage_error.*iexchange.*has 4 elements before its ghosts", plain.iexchange(first(6)));
      EXPECT_THROWS("usage_error.*has 2 ghosts, but their array has 3", plain.accumulate(first(3), field, sw::op::sum));
      EXPECT_THROWS("usage_error.*the place 9, but the array has 9", placed.exchange(first(9)));
    }
    plain.accumulate(field, sw::op::sum);
    placed.exchange(field);
    EXPECT(field == std::vector<word>{2, 1, 1, 1, 2, 1, 2, 1, 1, 2});
  });
}

TEST_CASE("neighbours that disagree get an error", "[fails][peers]") {
  const scoped_variable deadlock_delay{"SHMWIN_DEADLOCK_DELAY", "50 ms"};
  const auto error_when = [](const std::function<void(word_halo&, word_halo&, std::span<word>)>& first_rank_does) {
    return error_of([&](comm& world) {
      word_halo one = ring_of(world);
      word_halo other = ring_of(world);
      std::array<word, 2> field{};
      world.rank() == 0 ? first_rank_does(one, other, field) : one.exchange(field);
    });
  };
  CHECK_MATCHES(
      error_when([](word_halo& one, word_halo&, std::span<word> field) { one.accumulate(field, sw::op::sum); }),
      "^mismatch_error.*differ in the direction of a halo.*accumulate");
  CHECK_MATCHES(error_when([](word_halo&, word_halo& other, std::span<word> field) { other.iexchange(field).wait(); }),
                "^mismatch_error.*(deadlock.*iexchange.halo 2. at halos.cpp.*exchange.halo 1.|that rank has finished)");
  CHECK_MATCHES(error_when([](word_halo&, word_halo&, std::span<word>) {}),
                "^mismatch_error.*(waited in exchange.halo 1. at halos.cpp.* for rank 0, but that rank has "
                "finished|left the run)");
  CHECK_MATCHES(error_of([](comm& world) {
                  static_cast<void>(world.rank() == 0 ? sw::make_halo<int>(world, {}).ghost_count()
                                                      : ring_of(world).ghost_count());
                }),
                "^mismatch_error.*differs in its element type");
}

TEST_CASE("a wait for a neighbour times out", "[fails][peers]") {
  const std::string error = error_of(
      [](comm& world) {
        word_halo ring = ring_of(world);
        std::array<word, 2> field{};
        if (world.rank() == 0) std::this_thread::sleep_for(std::chrono::milliseconds{900});
        if (world.rank() != 0) ring.exchange(field);
        if (world.rank() > 1 && world.rank() + 1 < world.size())
          std::this_thread::sleep_for(std::chrono::milliseconds{900});
      },
      {.timeout = std::chrono::milliseconds{400}});
  CHECK_MATCHES(error, "timeout after 400 ms: rank . waited in exchange.halo 1. at halos.cpp:[0-9]+ for rank 0");
}

TEST_CASE("halos and node arrays are observed") {
  sw::statistics stats;
  on_ranks(
      [&](comm& world) {
        word_halo ring = ring_of(world);
        std::array<word, 2> field{};
        for (int i = 0; i < 3; ++i) ring.exchange(field);
        ring.accumulate(field, sw::op::max);
        auto array = sw::make_node_array<word>(world, 5);
        sw::allreduce_nodes(world, array, sw::op::sum);
        sw::broadcast_nodes(world, array, 0);
        const auto of = [&](sw::operation kind) { return stats.of(world.rank(), kind); };
        EXPECT(of(sw::operation::exchange).calls == 3 && of(sw::operation::exchange).bytes == 3 * sizeof(word));
        for (const sw::operation once :
             {sw::operation::make_halo, sw::operation::accumulate, sw::operation::make_node_array,
              sw::operation::allreduce_nodes, sw::operation::broadcast_nodes})
          EXPECT(of(once).calls == 1);
      },
      {.observer = &stats});
}

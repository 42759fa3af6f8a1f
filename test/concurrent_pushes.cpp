// Pushes from one thread of a rank, while another makes collective calls of the same window.
#include <array>
#include <atomic>
#include <thread>

#include "harness.hpp"

namespace {

void push_during_collective_calls(comm& world, bool is_creator_pushing) {
  constexpr std::size_t push_count = 30000;
  const std::size_t member_count = uz(world.node().size());
  window<int, sw::growth::stable> hits{world, 0, sw::growth::stable{1U << 26U}};
  const auto get_target = [&](std::size_t i) { return hits.ranks()[i % member_count]; };
  std::atomic<bool> is_pushing{true};
  const auto push_all = [&] {
    for (std::size_t i = 0; i < push_count; ++i) {
      hits.push(get_target(i), 1);
      if (i % 1000 == 0) std::this_thread::yield();
    }
    is_pushing = false;
  };
  std::size_t append_count = 0;
  const auto make_collective_calls = [&] {
    for (std::size_t call = 0; sw::allreduce(world.node(), is_pushing.load(), sw::op::logical_or); ++call) {
      if (call % 4 == 0) hits.sync();
      if (call % 4 == 1) hits.append(2);
      if (call % 4 == 2) hits.append_to(get_target(call), 2);
      if (call % 4 == 3) call % 8 == 3 ? hits.shrink_to_fit() : hits.reserve(call);
      append_count += call % 4 == 1 || call % 4 == 2 ? 1 : 0;
    }
  };
  {
    const std::jthread worker{[&] { is_creator_pushing ? make_collective_calls() : push_all(); }};
    is_creator_pushing ? push_all() : make_collective_calls();
  }
  hits.sync();
  std::array<std::size_t, 3> counts{};
  for (const int rank : hits.ranks()) {
    for (const int value : hits.segment(rank)) ++counts.at(uz(value));
  }
  EXPECT(counts == std::array<std::size_t, 3>{0, push_count * member_count, append_count * member_count});
}

}  // namespace

TEST_CASE("pushes from other threads are kept while their rank makes collective calls") {
  on_ranks([](comm& world) { push_during_collective_calls(world, false); });
}

TEST_CASE("pushes from the thread that made a window are kept while another makes collective calls") {
  on_ranks([](comm& world) { push_during_collective_calls(world, true); });
}

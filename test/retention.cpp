// Nothing piles up over cycles of windows and communicators.
#include <malloc.h>

#include <algorithm>
#include <fstream>
#include <iterator>

#include "harness.hpp"

// Null unless a sanitizer has replaced malloc.
// NOLINTNEXTLINE(misc-use-anonymous-namespace): a weakref must be static
[[gnu::weakref("__sanitizer_get_current_allocated_bytes")]] static std::size_t sanitizer_heap();

namespace {

struct process_size {
  long mappings;
  long heap;
};

process_size size_of_process(comm& world) {
  sw::barrier(world);
  std::ifstream maps{"/proc/self/maps"};
  const long lines = std::count(std::istreambuf_iterator<char>{maps}, {}, '\n');
  const process_size now{lines, static_cast<long>(sanitizer_heap != nullptr ? sanitizer_heap() : mallinfo2().uordblks)};
  sw::barrier(world);
  return now;
}

/// The first cycles may grow pools and caches. A sanitizer's own mappings come and go.
void expect_flat(comm& world, int cycles, const std::function<void()>& cycle) {
  for (int i = 0; i < cycles / 2; ++i) cycle();
  const process_size before = size_of_process(world);
  for (int i = 0; i < cycles; ++i) cycle();
  const process_size after = size_of_process(world);
  EXPECT(before.mappings > 0 && after.mappings < before.mappings + 30);
  EXPECT(after.heap < before.heap + 64L * 1024 * world.size());
}

}  // namespace

TEST_CASE("mappings and the heap stay flat over cycles of windows", "[pages]") {
  on_ranks([](comm& world) {
    using sparse = window<double, sw::growth::stable>;
    expect_flat(world, 100, [&] {
      sparse w{world, 1, sw::growth::stable{1000000}};
      w.reserve(world.rank() == 0 ? 600000 : 1000);
    });
    expect_flat(world, 20, [&] {
      window<char, sw::growth::geometric> w{world, 1};
      for (const std::size_t size : {100000U, 200000U, 5000000U})
        w.resize(world.rank() == 0 ? size : 1000, sw::uninitialized);
    });
    const long before = size_of_process(world).mappings;
    std::array<sparse, 100> live;
    for (sparse& w : live) w = {world, 1, sw::growth::stable{1000000}};
    EXPECT(size_of_process(world).mappings < before + 50);
  });
}

TEST_CASE("mappings and the heap stay flat over cycles of splits", "[pages]") {
  on_ranks([](comm& world) {
    expect_flat(world, 40, [&] {
      comm part = world.split(0, -world.rank()).value();  // NOLINT(bugprone-unchecked-optional-access)
      int got = 0;
      sw::sendrecv(part, 1, (part.rank() + 1) % part.size(), got, sw::any_source);
      EXPECT(sw::allreduce(part, got, sw::op::sum) == world.size());
    });
  });
}

TEST_CASE("a small window costs a rank little, however large its node", "[wide]") {
  on_ranks([](comm& world) {
    const auto used = [&] {
      window<int, sw::growth::geometric> w{world, 1};
      w.append_to(w.ranks().front(), 1);
      EXPECT(w.segment(w.ranks().front()).back() == 1);
      return w;
    };
    const auto first = used();  // This one also pays for each thread's arena and cache in malloc.
    const long before = size_of_process(world).heap;
    std::array<window<int, sw::growth::geometric>, 16> live;
    std::ranges::generate(live, used);
    const long each = (size_of_process(world).heap - before) / std::ssize(live) / asked().threads;
    EXPECT(each <= 4096 + 32L * world.node().size());
  });
}

TEST_CASE("a pending call keeps no window that it does not use", "[peers]") {
  on_ranks([](comm& world) {
    comm own = world.split(world.rank(), 0).value();  // NOLINT(bugprone-unchecked-optional-access)
    int go = 0;
    if (world.rank() == 1) sw::recv(world, go, 0);
    std::array<sw::request<>, 2> pending{sw::ibarrier(world), sw::iallreduce(world, 1, sw::op::sum)};
    if (world.rank() == 0) {
      for (int i = 0; i < 20; ++i) EXPECT(window<char>{own, 1000000}.local().size() == 1000000);
      EXPECT(sw::node_memory(own).used == 0 && !pending[0].test());
      sw::send(world, go, 1);
    }
    sw::wait_all(pending);
  });
}

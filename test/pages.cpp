// Segments grow where they lie, on huge pages, and freed pages are used again.
#include <fcntl.h>
#include <sys/mman.h>

#include <algorithm>
#include <cstdlib>
#include <optional>
#include <random>

#include "harness.hpp"

namespace {

using growing_bytes = window<char, sw::growth::geometric>;

std::size_t huge_bytes_of_process() {
  const std::string all = sw::detail::read_file("/proc/self/smaps_rollup");
  return 1024 * (sw::detail::number_after(all, "AnonHugePages:").value_or(0) +
                 sw::detail::number_after(all, "ShmemPmdMapped:").value_or(0));
}

/// Whether this kernel gives huge pages to the kind of memory that the node's windows have.
bool grants_huge_pages(bool in_shm) {
  namespace core = sw::detail;
  const std::size_t bytes = core::huge_page_size();
  const core::open_file file{in_shm ? open("/dev/shm", O_TMPFILE | O_RDWR, 0600) : -1};
  const core::mapping slab = in_shm && core::resize(file, bytes)
                                 ? core::map_file(file, {0, bytes}, core::huge_pages::by_collapse)
                                 : core::map_private_slab(bytes, true);
  if (!in_shm) madvise(slab.get(), bytes, MADV_HUGEPAGE);
  *slab = std::byte{1};
  constexpr int collapse = 25;
  const bool is_off = !in_shm && core::read_file("/sys/kernel/mm/transparent_hugepage/enabled").ends_with("[never]\n");
  // An emulator accepts any advice, and follows none.
  return bytes == 2 * mebibyte && !is_off && madvise(slab.get(), bytes, collapse) == 0 &&
         huge_bytes_of_process() >= bytes;
}

}  // namespace

TEST_CASE("a large segment grows where it lies, with the pages that its size needs", "[pages]") {
  on_ranks([](comm& world) {
    const std::size_t members = uz(world.node().size());
    const auto check = [&](auto policy) {
      auto w = sw::make_window<char>(world, 200000, policy);
      const char* const start = w.segment(w.ranks().back()).data();
      for (int i = 1; i <= 17; ++i) w.append(std::vector(mebibyte / 2, static_cast<char>(i)));
      const std::size_t size = w.local().size();
      EXPECT(w.segment(w.ranks().back()).data() == start && start[200000] == 1 && start[size - 1] == 17);
      const sw::memory_usage now = memory_of_node(world);
      EXPECT(now.used >= size * members && now.peak <= (size + size / 16 + 2 * mebibyte) * members);
    };
    check(sw::growth::geometric{});
    check(sw::growth::exact{});
    check(sw::growth::stable{1024 * mebibyte});
  });
}

TEST_CASE("large segments lie on huge pages where the kernel has them", "[pages]") {
  on_ranks([](comm& world) {
    const bool expected = grants_huge_pages(state_of(world).owner.shared->spans_processes());
    EXPECT(!expected || std::getenv("TEST_SMALL_PAGES") == nullptr);
    const auto check = [&](auto make) {
      sw::barrier(world);
      const std::size_t before = huge_bytes_of_process();
      auto w = make();
      EXPECT(std::ranges::count(w.local(), 0) == 8 * mebibyte);
      EXPECT(!expected || huge_bytes_of_process() >= before + 2 * mebibyte);
      sw::barrier(world);
      return w;
    };
    const auto fixed = check([&] { return window<char>{world, 8 * mebibyte}; });
    const auto grown = check([&] {
      growing_bytes w{world, 0};
      while (w.local().size() < 8 * mebibyte) w.resize(w.local().size() + mebibyte / 16);
      return w;
    });
  });
}

TEST_CASE("huge pages have the size that the kernel states", "[.][hpage_pmd_size]") {
  REQUIRE(sw::detail::huge_page_size() == 8 * mebibyte);
  on_ranks([](comm& world) {
    const window<char> large{world, 20 * mebibyte, sw::uninitialized};
    const growing_bytes growing{world, 20 * mebibyte, sw::uninitialized};
    for (const sw::detail::slab& s : state_of(world).owner.shared->memory.space.slabs.all())
      EXPECT(reinterpret_cast<std::uintptr_t>(s.data) % (8 * mebibyte) == 0 && s.start % (8 * mebibyte) == 0);
  });
}

TEST_CASE("a window that is made again needs no new pages", "[pages]") {
  on_ranks([](comm& world) {
    const auto check = [&](comm& ranks, auto policy) {
      for (const std::size_t bytes : {std::size_t{1000}, std::size_t{600000}, 5 * mebibyte}) {
        const auto remake = [&] {
          auto w = sw::make_window<char>(ranks, bytes, policy);
          EXPECT(std::ranges::count(w.local(), 0) == std::ssize(w.local()));
          std::ranges::fill(w.local(), 'x');
        };
        remake();
        const long before = advice_given;
        remake();
        // A rank that has moved to another NUMA node gets new pages.
        EXPECT(advice_given == before || sw::detail::read_file("/sys/devices/system/node/has_memory") != "0\n");
      }
    };
    std::optional<comm> part = world.split(0, -world.rank());
    for (comm* ranks : {&world, part ? &*part : nullptr})
      check(*ranks, sw::growth::fixed{}), check(*ranks, sw::growth::exact{});
  });
}

TEST_CASE("kept pages are counted, are bounded, and go back on shrink_to_fit", "[pages]") {
  on_ranks([](comm& world) {
    const std::size_t members = uz(world.node().size());
    growing_bytes other{world, 0};
    EXPECT(!window<char>{world, world.node().rank() == 0 ? 33 * mebibyte : 0, sw::uninitialized}.all().empty());
    EXPECT(memory_of_node(world).kept < mebibyte);
    EXPECT(!window<char>{world, mebibyte}.all().empty());
    EXPECT(memory_of_node(world).kept >= mebibyte * members && memory_of_node(world).used == 0);
    if (members <= 3) {
      std::array<growing_bytes, 5> many;
      for (growing_bytes& w : many) w = {world, 9 * mebibyte, sw::uninitialized};
      many = {};
      const std::size_t kept = memory_of_node(world).kept;
      EXPECT(kept > 16 * mebibyte * members && kept <= 32 * mebibyte * members);
    }
    other.shrink_to_fit();
    EXPECT(memory_of_node(world).kept == 0);
  });
}

TEST_CASE("windows of several communicators come and go on the same pages", "[pages][random]") {
  on_ranks([](comm& world) {
    std::array parts{world.split(world.rank() % 2, 0), world.split(world.rank() / 2, -world.rank())};
    struct marked {
      growing_bytes w;
      char mark = 0;
    };
    std::array<marked, 6> live;
    std::mt19937 random{test_seed()};
    for (int step = 1; step < 120; ++step) {
      marked& m = live.at(random() % live.size());
      const std::size_t bytes = random() % (std::size_t{64} << random() % 17) / (uz(world.rank()) / 2 + 1);
      const std::size_t action = random() % 6;
      if (std::optional<comm>& part = parts.at(action % 2); action < 3 || m.mark == 0) {
        m = {growing_bytes{action != 2 && part ? *part : world, bytes}, static_cast<char>(step)};
      } else {
        EXPECT(std::ranges::count(m.w.local(), m.mark) == std::ssize(m.w.local()));
        action == 3 ? m.w.shrink_to_fit() : m.w.resize(bytes, sw::uninitialized);
      }
      std::ranges::fill(m.w.local(), m.mark);

      // A peer may have no part in the window, and so may not have mapped it.
      sw::request<> sent = sw::isend(world, m.w.local(), (world.rank() + 1) % world.size());
      const std::vector got = sw::recv_message<char>(world, (world.rank() + world.size() - 1) % world.size()).values;
      EXPECT(std::ranges::count(got, m.mark) == std::ssize(got));
      sent.wait();
    }
    for (const marked& m : live) EXPECT(std::ranges::count(m.w.local(), m.mark) == std::ssize(m.w.local()));
    live = {};
    EXPECT(memory_of_node(world).used == 0);
  });
}

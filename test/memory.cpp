// Windows take pages when they are made, give them back, and run out with an error.
#include <sys/mount.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <numeric>
#include <optional>
#include <thread>
#include <utility>

#include "harness.hpp"

#ifdef TEST_WITH_ASAN
#include <sanitizer/asan_interface.h>
#endif

namespace {

using bytes_window = window<char, sw::growth::geometric>;

/// The proportional set size of the node's processes together, in MiB.
double summed_pss(comm& world) {
  sw::barrier(world.node());
  const bool speaks =
      world.rank() == std::ranges::find(asked().process_of, asked().process) - asked().process_of.begin();
  const std::size_t kibibytes =
      speaks ? sw::detail::number_after(sw::detail::read_file("/proc/self/smaps_rollup"), "\nPss:").value_or(0) : 0;
  return static_cast<double>(sw::allreduce(world.node(), kibibytes, sw::op::sum)) / 1024;
}

std::size_t share_of(comm& world, std::size_t total) { return total / uz(world.node().size()); }

/// For a node that has about 64 MiB.
void runs_out_cleanly(comm& world, const std::string& error) {
  EXPECT_THROWS("memory_error.*128.0 MiB.* asked for, but .* free " + error,
                window<char>{world, share_of(world, 128 * mebibyte + 1000)});
  {
    const window<char> first{world, share_of(world, 40 * mebibyte), sw::uninitialized};
    EXPECT_THROWS("memory_error.*" + error, window<char>{world, share_of(world, 40 * mebibyte), sw::uninitialized});
  }
  const std::size_t count = share_of(world, 34 * mebibyte);
  bytes_window w{world, count};
  std::ranges::fill(w.local(), 'x');
  w.append(std::vector(100000, 'y'));  // two blocks would not fit
  EXPECT_THROWS("memory_error.*" + error, w.append(std::vector(count, 'z')));
  for (const int rank : w.ranks())
    EXPECT(w.segment(rank).size() == count + 100000 && std::cmp_equal(std::ranges::count(w.segment(rank), 'x'), count));

  // Near the end there is no room for pages ahead of the size, and the segment gets those that it needs.
  const std::vector piece(share_of(world, mebibyte), 'y');
  const std::string last = thrown_by([&] {
    for (int i = 0; i < 64; ++i) w.append(piece);
  });
  expect_match(last, "memory_error.*out of memory: [0-9]+ bytes.* asked for, but .* free " + error);
  EXPECT(sw::detail::number_after(last, "out of memory:") <= mebibyte && w.local().back() == 'y');
  w.resize(share_of(world, 22 * mebibyte));
  w.shrink_to_fit();

  window<char, sw::growth::stable> sparse{world, 0, sw::growth::stable{1024 * mebibyte}};
  EXPECT_THROWS("memory_error.*" + error, sparse.reserve(share_of(world, 50 * mebibyte)));
  EXPECT_THROWS("memory_error.*" + error, sparse.push(world.rank(), std::vector<char>(50 * mebibyte)));
  sparse.append('z');
  EXPECT(sparse.local().size() == 1);
}

void join_made_up_cgroup() {
  static_cast<void>(asked());
  REQUIRE(mount("/sys/fs/cgroup/own", ("/proc/" + std::to_string(getpid()) + "/cgroup").c_str(), nullptr, MS_BIND,
                nullptr) == 0);
}

void honours_made_up_cgroup() {
  join_made_up_cgroup();
  on_ranks([](comm& world) {
    EXPECT_THROWS("memory_error.*56.0 MiB. free under the cgroup's memory limit; raise",
                  window<char>{world, share_of(world, 60 * mebibyte)});
    EXPECT(!window<char>{world, share_of(world, 50 * mebibyte)}.local().empty());
  });
}

}  // namespace

TEST_CASE("memory_limit is honoured") {
  on_ranks([](comm& world) { runs_out_cleanly(world, "under options::memory_limit; raise"); },
           {.memory_limit = 64 * mebibyte});
}

TEST_CASE("a full /dev/shm is an error and no SIGBUS", "[.][shm]") {
  REQUIRE(std::filesystem::space("/dev/shm").capacity == 64 * mebibyte);
  on_ranks([](comm& world) { runs_out_cleanly(world, "in /dev/shm; enlarge"); });
}

TEST_CASE("a cgroup's limit is honoured", "[.][cgroup1][cgroup2]") { honours_made_up_cgroup(); }

TEST_CASE("strict overcommit is honoured, and charges no reservation", "[.][overcommit]") {
  on_ranks([](comm& world) {
    EXPECT_THROWS("memory_error.*56.0 MiB. free under strict overcommit; raise",
                  window<char>{world, share_of(world, 60 * mebibyte)});
    const auto writable_kibibytes = [] {
      return sw::detail::number_after(sw::detail::read_file("/proc/self/status"), "VmData:").value_or(0);
    };
    const std::size_t before = writable_kibibytes();
    const window<char, sw::growth::stable> sparse{world, 10, sw::growth::stable{8192 * mebibyte}};
    EXPECT(sparse.local().size() == 10 && before > 0 && writable_kibibytes() < before + mebibyte);
  });
}

TEST_CASE("destroyed small windows make room for a large one", "[.][shm]") {
  on_ranks([](comm& world) {
    std::vector<window<char>> small(400);
    for (window<char>& w : small) w = {world, share_of(world, 100000)};
    small.clear();
    EXPECT(!window<char>{world, share_of(world, 40 * mebibyte)}.local().empty());
  });
}

TEST_CASE("pages that other ranks have kept make room", "[.][shm]") {
  const auto leave_pages = [](comm& ranks) {
    EXPECT(bytes_window{ranks, share_of(ranks, 30 * mebibyte)}.capacity() != 0);
    EXPECT(memory_of_node(ranks).kept >= 29 * mebibyte);
  };
  on_ranks([&](comm& world) {
    // Only the last process maps these.
    if (std::optional<comm> alone = world.split(world.rank() == world.size() - 1 ? 0 : -1, 0)) leave_pages(*alone);
    EXPECT(!window<char>{world, share_of(world, 40 * mebibyte)}.local().empty());
  });

  sw::thread_group earlier{asked_backend()};
  std::vector<std::jthread> threads(uz(earlier.size()));
  for (int i = 0; std::jthread& thread : threads) thread = std::jthread{leave_pages, std::ref(earlier.join(i++))};
  threads.clear();
  on_ranks([](comm& world) { EXPECT(!window<char>{world, share_of(world, 40 * mebibyte)}.local().empty()); });
}

TEST_CASE("a split without memory is an error, after which the ranks go on", "[.][shm]") {
  on_ranks([](comm& world) {
    std::vector<std::optional<comm>> parts;
    EXPECT_THROWS("memory_error: shmwin: split at .*in /dev/shm", [&] {
      while (parts.size() < 1000) parts.push_back(world.split(0, 0));
    }());
    EXPECT(parts.size() > 30 && sw::allreduce(world, parts.size(), sw::op::max) == parts.size());
    parts.clear();
    EXPECT(world.split(0, 0).has_value() && !window<char>{world, share_of(world, 40 * mebibyte)}.local().empty());
  });
}

TEST_CASE("ranks take turns under a quota of one processor", "[.][cgroup1][cgroup2]") {
  join_made_up_cgroup();
  on_ranks([](comm& world) {
    EXPECT(state_of(world).self().home.oversubscribed);
    EXPECT(sw::allreduce(world, 1, sw::op::sum) == world.size());
  });
}

TEST_CASE("running out of address space is an error that names ulimit", "[.][ulimit]") {
  on_ranks([](comm& world) {
    sw::barrier(world);
    const std::size_t used = sw::detail::number_after(sw::detail::read_file("/proc/self/status"), "VmSize:").value_or(0)
                             << 10U;
    const rlimit limit{used + 1000 * mebibyte, RLIM_INFINITY};
    EXPECT(used > 0 && setrlimit(RLIMIT_AS, &limit) == 0);
    sw::barrier(world);
    using sparse = window<char, sw::growth::stable>;
    EXPECT_THROWS("memory_error.*no address space.*ulimit -v", sparse{world, 1, sw::growth::stable{2000 * mebibyte}});
    const sparse large{world, 1, sw::growth::stable{share_of(world, 600 * mebibyte)}};
    const sparse more{world, 1,
                      sw::growth::stable{share_of(world, 100 * mebibyte)}};  // a slab of twice the size would not fit
    EXPECT(large.local().size() == 1 && more.local().size() == 1);

    EXPECT(sw::replicate<int>(world, [](auto& out) { out.append({1, 2}); }, 0).size() == 2);

    bytes_window w{world, 0};
    const std::vector piece(share_of(world, 4 * mebibyte), 'x');
    EXPECT_THROWS("memory_error.*no address space.*ulimit -v", [&] {
      for (int i = 0; i < 250; ++i) w.append(piece);
    }());
    EXPECT(w.local().size() >= 8 * piece.size() && std::ranges::count(w.local(), 'x') == std::ssize(w.local()));
  });
}

#ifdef TEST_WITH_ASAN
TEST_CASE("AddressSanitizer knows of stale spans") {
  on_ranks([](comm& world) {
    bytes_window w{world, 100};
    const char* const moved = w.local().data();
    w.resize(100000);
    EXPECT(__asan_address_is_poisoned(moved) != 0 && __asan_region_is_poisoned(w.local().data(), 100000) == nullptr);
    const char* const destroyed = w.local().data();
    if (world.node().rank() != 0) w = {};
    sw::barrier(world);
    w = {};
    EXPECT(world.node().rank() != 0 || __asan_address_is_poisoned(destroyed) != 0);
  });
}
#endif

TEST_CASE("a node's memory is counted") {
  on_ranks([](comm& world) {
    const std::size_t members = uz(world.node().size());
    {
      window<char, sw::growth::exact> w{world, 100000};
      EXPECT(memory_of_node(world).used == 100000 * members);
      w.resize(150000);
      EXPECT(memory_of_node(world).used == 150000 * members);
    }
    const sw::memory_usage after = memory_of_node(world);
    EXPECT(after.used == 0 && after.peak == 250000 * members && after.reserved >= after.peak);
  });
}

TEST_CASE("thousands of windows live in a few slabs, and their blocks are reused") {
#ifdef __SANITIZE_THREAD__
  constexpr int cycles = 10000;  // it looks for races, and takes 0.4 ms a window
#else
  constexpr int cycles = 100000;
#endif
  on_ranks([](comm& world) {
    std::vector<window<char>> live;
    for (int i = 0; i < 5000; ++i) std::ranges::fill(live.emplace_back(world, 1024).local(), static_cast<char>(i));
    sw::barrier(world);
    for (std::size_t i = 0; i < live.size(); ++i)
      EXPECT(live[i].all().front() == static_cast<char>(i) && live[i].all().back() == static_cast<char>(i));
    live.clear();
    const std::size_t reserved = sw::node_memory(world).reserved;
    EXPECT(reserved <= (32 + 16 * uz(world.node().size())) * mebibyte);
    for (int i = 0; i < cycles / (world.size() > 2 ? world.size() : 1); ++i)
      EXPECT(window<char>{world, 1024}.local().back() == 0);
    for (std::size_t i = 1; i <= 200; ++i)
      EXPECT(!window<char>{world, share_of(world, i * 40000), sw::uninitialized}.local().empty());
    EXPECT(memory_of_node(world).reserved <= reserved + 32 * mebibyte);

    // Those that can grow have addresses to spare, which the next one gets.
    EXPECT(bytes_window{world, mebibyte}.capacity() > 0);
    const std::size_t with_spare = memory_of_node(world).reserved;
    for (std::size_t i = 1; i <= 200; ++i)
      EXPECT(bytes_window{world, share_of(world, i * 40000), sw::uninitialized}.capacity() > 0);
    EXPECT(sw::node_memory(world).reserved <= with_spare + 32 * mebibyte);
  });
}

TEST_CASE("20,000 growable windows can be alive", "[.][many windows]") {
  on_ranks([](comm& world) {
    std::vector<bytes_window> live(20000);
    for (bytes_window& w : live) {
      w = {world, world.rank() == 0 ? 140000U : 0U, sw::uninitialized};
      w.resize(1);
      w.shrink_to_fit();  // the segment keeps its addresses
    }
    live.back().resize(mebibyte);
    EXPECT(live.back().local().size() == mebibyte && sw::node_memory(world).reserved < std::size_t{1} << 45U);
  });
}

TEST_CASE("a table takes one copy's pages, and shrinking and destruction give pages back", "[.][gigabytes]") {
  on_ranks([](comm& world) {
    const double before = summed_pss(world);
    {
      const auto table = sw::replicate<char>(world, 256 * mebibyte,
                                             [](std::span<char> part, std::size_t) { std::ranges::fill(part, 1); });
      EXPECT(std::reduce(table.begin(), table.end(), std::size_t{0}) == table.size());
      const double held = summed_pss(world) - before;
      EXPECT(held > 250 && held < 270);
    }
    EXPECT(summed_pss(world) - before < 10);
    bytes_window w{world, share_of(world, 200 * mebibyte), sw::uninitialized};
    EXPECT(summed_pss(world) - before > 195);
    w.resize(10);
    w.shrink_to_fit();
    EXPECT(summed_pss(world) - before < 10);
  });
}

TEST_CASE("a table of unknown length peaks at one copy", "[.][gigabytes]") {
  on_ranks([](comm& world) {
    const double before = summed_pss(world);
    const auto produce = [](auto& out) {
      while (out.size() < 128 * mebibyte) out.push_back(out.size());
    };
    const auto table = sw::replicate<std::size_t>(world, produce, world.size() - 1);
    EXPECT(table.back() == 128 * mebibyte - 1 && memory_of_node(world).peak < 1100 * mebibyte);
    EXPECT(summed_pss(world) - before < 1040);
  });
}

TEST_CASE("a segment may be longer than 2^31 bytes", "[.][gigabytes]") {
  on_ranks([](comm& world) {
    constexpr std::size_t length = (std::size_t{1} << 31U) + 8;
    window<char, sw::growth::exact> w{world, world.rank() == 0 ? length - 1 : 0, sw::uninitialized};
    if (world.rank() == 0) w.local().back() = 'a';
    w.append_to(0, std::string(world.rank() == world.size() - 1 ? "b" : ""));
    EXPECT(w.segment(0).size() == length && std::ranges::equal(w.segment(0).last(2), std::string{"ab"}));
  });
}

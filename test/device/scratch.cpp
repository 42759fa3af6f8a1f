// Team scratch, on the default execution space. Kernels stand in plain functions, where nvcc allows them.
#include <algorithm>
#include <array>
#include <cstdint>
#include <cstdlib>
#include <string>

#include <shmwin/device/scratch.hpp>
#include <shmwin/shmwin.hpp>

#include "catch.hpp"
#include "kernels.hpp"

namespace {

using policy = Kokkos::TeamPolicy<>;
using member = policy::member_type;

struct alignas(64) wide {
  char c;
};

/// Counts the arrays that are misaligned, or that another array or thread has overwritten.
struct check_apart {
  template <class... Views>
  KOKKOS_FUNCTION void operator()(const member& team, int& wrong, const Views&... views) const {
    int number = 0;
    (mark(team, views, ++number, false), ...);
    team.team_barrier();
    number = 0;
    ((wrong += mark(team, views, ++number, true)), ...);
  }

  template <class View>
  KOKKOS_FUNCTION int mark(const member& team, const View& view, int number, bool compare) const {
    using element = View::value_type;
    const bool own = (for_each_thread >> (number - 1)) % 2 == 1;
    const auto value = static_cast<unsigned char>(number + (own ? 8 * (1 + team.team_rank()) : 0));
    auto* const bytes = reinterpret_cast<unsigned char*>(view.data());
    int wrong = reinterpret_cast<std::uintptr_t>(bytes) % alignof(element) == 0 ? 0 : 1;
    for (std::size_t i = 0; i < view.size() * sizeof(element); ++i) {
      if (!compare && (own || team.team_rank() == 0)) bytes[i] = value;
      if (compare && bytes[i] != value) ++wrong;
    }
    return wrong;
  }

  int for_each_thread;  // one bit an array
};

/// In two orders, and on both levels.
template <class A, class B>
int count_collisions() {
  constexpr int a = std::same_as<A, sw::per_thread> ? 1 : 0;
  constexpr int b = std::same_as<B, sw::per_thread> ? 1 : 0;
  const sw::scratch<char[3], A> chars;
  const sw::scratch<double[5], B> doubles;
  const sw::scratch<int*, A> none{0};
  const sw::scratch<wide*, B> wides{2};
  int first = -1;
  int second = -1;
  const policy teams{7, kernels::team_size()};
  sw::parallel_reduce("apart", teams, check_apart{a * 5 + b * 10}, first, chars, doubles, none, wides);
  sw::parallel_reduce("apart", teams, check_apart{b * 9 + a * 6}, second, wides.at_level(1), none, chars.at_level(1),
                      doubles);
  return first + second;
}

/// The number of bytes of a large array that do not keep what is written to them.
int write_and_read(const sw::scratch<char*>& array, int teams = 2) {
  int wrong = -1;
  sw::parallel_reduce("large", policy{teams, kernels::team_size()}, check_apart{0}, wrong, array);
  return wrong;
}

int count_from_filled(int teams, int extent, int start) {
  using counters = sw::scratch<int*>;
  using own = sw::scratch<int[3], sw::per_thread>;
  int right = 0;
  sw::parallel_reduce(
      "filled", policy{teams, kernels::team_size(), 4},
      KOKKOS_LAMBDA(const member& team, int& count, const counters::view& c, const own::view& o) {
        Kokkos::parallel_for(Kokkos::TeamThreadRange(team, extent),
                             [&](int i) { Kokkos::single(Kokkos::PerThread(team), [&] { ++c(extent - 1 - i); }); });
        team.team_barrier();
        Kokkos::single(Kokkos::PerTeam(team),
                       [&] { count += c(0) == start + 1 && c(extent - 1) == start + 1 && o(2) == 5 ? 1 : 0; });
        team.team_barrier();
        o(2) = 0;
      },
      right, counters{extent}.filled(start), own{}.filled(5));
  return right;
}

/// With Kokkos::AUTO, and scratch that the kernel takes for itself.
int count_wrong_beside_own_scratch() {
  using mine = sw::scratch<int* [2], sw::per_thread>;
  using theirs =
      Kokkos::View<int*, Kokkos::DefaultExecutionSpace::scratch_memory_space, Kokkos::MemoryTraits<Kokkos::Unmanaged>>;
  int most = -1;
  sw::parallel_reduce(
      "own", policy{5, Kokkos::AUTO}.set_scratch_size(0, Kokkos::PerTeam(static_cast<int>(theirs::shmem_size(101)))),
      KOKKOS_LAMBDA(const member& team, int& wrong, const mine::view& m) {
        const theirs t{team.team_scratch(0), 101};
        m(0, 0) = m(9, 1) = team.team_rank();
        Kokkos::parallel_for(Kokkos::TeamThreadRange(team, 101), [&](int i) { t(i) = -1; });
        team.team_barrier();
        const int count = m(0, 0) == team.team_rank() && m(9, 1) == team.team_rank() && m.extent(0) == 10 ? 0 : 1;
        wrong = count > wrong ? count : wrong;
      },
      Kokkos::Max<int>{most}, mine{10});
  return most;
}

}  // namespace

/// Has work tags, and reduces in a way of its own. nvcc 12.9 cannot name a tag of an unnamed namespace.
struct tagged {  // NOLINT(misc-use-internal-linkage)
  struct count {};
  using value_type = int;

  KOKKOS_FUNCTION void operator()(const count& /*tag*/, const member& team, const sw::scratch<int>::view& one) const {
    Kokkos::single(Kokkos::PerTeam(team), [&] { Kokkos::atomic_add(&calls(), one()); });
  }
  KOKKOS_FUNCTION void operator()(const member& team, int& bits, const sw::scratch<int>::view& one) const {
    bits |= one() << team.league_rank();
  }

  KOKKOS_FUNCTION void init(int& bits) const { bits = start; }
#if KOKKOS_VERSION < 30700
  KOKKOS_FUNCTION void join(volatile int& bits, const volatile int& more) const { bits = bits | more | start; }
#else
  KOKKOS_FUNCTION void join(int& bits, const int& more) const { bits |= more | start; }
#endif

  Kokkos::View<int> calls;
  int start;
};

namespace {

std::string error_from(const sw::scratch<char*>& array) {
  try {
    return std::to_string(write_and_read(array));
  } catch (const sw::usage_error& e) {
    return e.what();
  }
}

}  // namespace

TEST_CASE("teams are as large as asked for") {
  const char* const asked = std::getenv("TEST_TEAM_SIZE");
  CHECK(kernels::team_size() >= (asked != nullptr ? std::stoi(asked) : 1));
}

TEST_CASE("arrays are aligned and disjoint") {
  CHECK(count_collisions<sw::per_team, sw::per_team>() == 0);
  CHECK(count_collisions<sw::per_team, sw::per_thread>() == 0);
  CHECK(count_collisions<sw::per_thread, sw::per_team>() == 0);
  CHECK(count_collisions<sw::per_thread, sw::per_thread>() == 0);
}

TEST_CASE("the plan keeps arrays apart in every order and scope") {
  using sw::detail::scratch_need;
  for (unsigned scopes = 0; scopes < 16; ++scopes) {
    const auto own = [&](unsigned i) { return (scopes >> i) % 2 == 1; };
    std::array<scratch_need, 4> needs{{{3, 1, own(0)}, {40, 8, own(1)}, {0, 4, own(2)}, {128, 64, own(3)}}};
    std::array order{needs.data(), &needs[1], &needs[2], &needs[3]};
    do {
      const sw::detail::scratch_level l = sw::detail::scratch_plan{order, {{{9999, 0, 0}, {0, 0, 0}}}, 3}.levels[0];
      std::vector<int> uses(l.team_size + 3 * l.thread_size);
      bool aligned = l.alignment == 64;
      for (const scratch_need& n : needs) {
        for (std::size_t thread = 0; thread < (n.for_each_thread ? 3U : 1U); ++thread) {
          const std::size_t start = n.offset + (n.for_each_thread ? l.team_size + thread * l.thread_size : 0);
          aligned = aligned && start % n.alignment == 0;
          for (std::size_t i = 0; i < n.bytes; ++i) ++uses.at(start + i);
        }
      }
      CHECK((aligned && std::ranges::max(uses) == 1));
    } while (std::ranges::next_permutation(order).found);
  }
}

TEST_CASE("arrays fill level 0, spill to level 1, and are refused beyond it") {
  const int limit = policy::scratch_size_max(0);
  CHECK(write_and_read(sw::scratch<char*>{limit - 1}.at_level(0)) == 0);
  CHECK(write_and_read(sw::scratch<char*>{limit}) == 0);
  CHECK(write_and_read(sw::scratch<char*>{limit + 1}) == 0);
  CHECK_THAT(error_from(sw::scratch<char*>{limit + 1}.at_level(0)), contains("its limit is " + std::to_string(limit)));
  const std::size_t too_many = static_cast<std::size_t>(policy::scratch_size_max(1)) + 1;
  CHECK_THAT(error_from(sw::scratch<char*>{too_many}), contains("\"large\": its scratch does not fit; array 1 has " +
                                                                std::to_string(too_many) + " bytes per team"));
  CHECK_THAT(error_from(sw::scratch<char*>{-1}), contains("a negative extent"));
  CHECK_THAT(error_from(sw::scratch<char*>{SIZE_MAX}), contains("extents that overflow"));
  CHECK_THAT(error_from(sw::scratch<char*>{1}.at_level(2)), contains("insists on level 2"));
  CHECK(sw::scratch<int**>{1LL << 32U, 1LL << 32U}.need().bytes == sw::detail::scratch_need::absurd);
}

TEST_CASE("filled arrays start afresh in every team") { CHECK(count_from_filled(10, 1000, 0) == 10); }

TEST_CASE("ranks that are threads launch at once") {
  std::array<int, 2> right{};
  sw::run(sw::backend::thread{2}, [&](sw::comm<sw::backend::thread>& world) {
    for (int i = 0; i < 100; ++i) {
      sw::barrier(world);
      right.at(static_cast<std::size_t>(world.rank())) +=
          count_from_filled(20, 100 + (1 + world.rank()) * 30 * i, 10 * world.rank());
    }
  });
  CHECK(right == std::array{2000, 2000});
}

TEST_CASE("Kokkos::AUTO, reducers, work tags and the kernel's own scratch work") {
  CHECK(count_wrong_beside_own_scratch() == 0);
  const tagged kernel{Kokkos::View<int>{"calls"}, 64};
  const sw::scratch<int> one = sw::scratch<int>{}.filled(1);
  sw::parallel_for("tag", Kokkos::TeamPolicy<tagged::count>{6, kernels::team_size()}, kernel, one);
  sw::parallel_for("none", Kokkos::TeamPolicy<tagged::count>{0, kernels::team_size()}, kernel, one);
  CHECK(Kokkos::create_mirror_view_and_copy(Kokkos::HostSpace{}, kernel.calls)() == 6);
  const Kokkos::View<int, Kokkos::HostSpace> bits{"bits"};
  sw::parallel_reduce("join", policy{4, kernels::team_size()}, kernel, bits, one);
  Kokkos::fence();
  CHECK(bits() == 79);
  CHECK(write_and_read(sw::scratch<char*>{8}, 0) == 0);
}

TEST_CASE("a team that the device cannot run is refused, with the numbers") {
  // Host spaces refuse such a team when the policy is made, so the device's answer is played here.
  policy teams{1, kernels::team_size()};
  sw::detail::team_kernel<policy, check_apart, sw::scratch<int[4]>> functor{{0}, {}};
  const auto launch = [&] {
    sw::detail::make_room<1>("wide", teams, functor,
                             [](const policy&) { return std::pair{0, kernels::team_size() - 1}; });
  };
  CHECK_THROWS_WITH(launch(), contains("teams have " + std::to_string(kernels::team_size()) +
                                       " threads, but this device can run at most") &&
                                  contains("array 1 has 16 bytes"));
}

TEST_CASE("a transpose, a histogram and a stencil agree with serial results") {
  constexpr int n = 150;
  const kernels::matrix in{"in", n, n};
  const auto host = Kokkos::create_mirror_view(in);
  for (int i = 0; i < n * n; ++i) host(i / n, i % n) = i * 37 % 1009;
  Kokkos::deep_copy(in, host);
  const kernels::matrix transposed{"transposed", n, n};
  const kernels::matrix smoothed{"smoothed", n, n};
  const kernels::counts bins{"bins"};
  kernels::launch(kernels::transpose{in, transposed});
  kernels::launch(kernels::stencil{in, smoothed});
  kernels::launch(kernels::histogram{in, bins});

  const auto t = Kokkos::create_mirror_view_and_copy(Kokkos::HostSpace{}, transposed);
  const auto s = Kokkos::create_mirror_view_and_copy(Kokkos::HostSpace{}, smoothed);
  const auto b = Kokkos::create_mirror_view_and_copy(Kokkos::HostSpace{}, bins);
  const auto at = [&](int i, int j) { return i < 0 || j < 0 || i >= n || j >= n ? 0 : host(i, j); };
  int wrong = 0;
  for (int i = 0; i < n; ++i) {
    for (int j = 0; j < n; ++j) {
      wrong += t(j, i) == at(i, j) && s(i, j) == at(i - 1, j) + at(i + 1, j) + at(i, j - 1) + at(i, j + 1) ? 0 : 1;
      --b(static_cast<int>(at(i, j)) % kernels::bin_count);
    }
  }
  CHECK(wrong == 0);
  CHECK(std::count(b.data(), b.data() + kernels::bin_count, 0) == kernels::bin_count);
}

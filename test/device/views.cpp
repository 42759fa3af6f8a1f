// Kokkos views as buffers, and shmwin's calls as Kokkos Tools regions.
#include <numeric>
#include <string>
#include <vector>

#include <shmwin/device/regions.hpp>
#include <shmwin/device/view.hpp>
#include <shmwin/shmwin.hpp>

#include "catch.hpp"

namespace sw = shmwin;
using threads = sw::backend::thread;

TEST_CASE("host views of any rank are buffers") {
  std::array<std::vector<double>, 3> seen;
  std::array<std::string, 3> errors;
  sw::run(threads{3}, [&](sw::comm<threads>& world) {
    sw::window<double, threads> w{world, 6};
    const auto grid = sw::as_view(w.local(), 2, 3);
    std::iota(w.local().begin(), w.local().end(), world.rank());
    std::vector<double> sums(6);
    sw::iallreduce(world, grid, sw::as_view(std::span{sums}), sw::op::sum).wait();
    sw::sendrecv(world, Kokkos::subview(grid, 1, Kokkos::ALL), (world.rank() + 1) % 3,
                 Kokkos::subview(grid, 0, Kokkos::ALL), sw::any_source);
    const auto r = static_cast<std::size_t>(world.rank());
    seen.at(r) = {sums[5], grid(0, 0), sw::allgather(world, Kokkos::subview(grid, 1, 2)).back()};
    try {
      sw::broadcast(world, Kokkos::subview(grid, Kokkos::ALL, 1), 0);
    } catch (const sw::usage_error& e) {
      errors.at(r) = e.what();
    }
  });
  CHECK(seen[0] == std::vector<double>{18, 5, 7});
  CHECK(seen[2] == std::vector<double>{18, 4, 7});
  CHECK_THAT(errors[1], contains("not contiguous"));
  CHECK_THROWS_WITH(sw::as_view(std::span{seen[0]}, 2, 2), contains("extents 2 2 do not cover 3 elements"));
}

TEST_CASE("views of different layouts are refused, within a rank and between ranks") {
  using left = Kokkos::View<int**, Kokkos::LayoutLeft, Kokkos::HostSpace>;
  using right = Kokkos::View<int**, Kokkos::LayoutRight, Kokkos::HostSpace>;
  const std::array lefts{left{"a", 2, 3}, left{"b", 2, 3}};
  const right rows{"rows", 2, 3};
  const auto on = [](int ranks, auto body) { sw::run(threads{ranks}, body); };
  CHECK_THROWS_WITH(on(1, [&](auto& world) { sw::allreduce(world, lefts[0], rows, sw::op::max); }),
                    contains("different layouts"));
  CHECK_THROWS_WITH(on(1, [&](auto& world) { sw::ialltoall(world, rows, lefts[0]).wait(); }),
                    contains("different layouts"));
  CHECK_THROWS_WITH(
      on(2,
         [&](auto& world) { world.rank() == 0 ? sw::broadcast(world, lefts[0], 0) : sw::broadcast(world, rows, 0); }),
      contains("differs in its layout"));
  lefts[0](0, 1) = 7;
  on(2, [&](auto& world) { sw::broadcast(world, lefts.at(static_cast<std::size_t>(world.rank())), 0); });
  CHECK(lefts[1](0, 1) == 7);
}

TEST_CASE("a host view is the field of a grid, unless it is column-major") {
  sw::run(threads{1}, [](sw::comm<threads>& world) {
    const sw::grid<2> grid{world, {2, 3}, 1, {true, false}};
    auto halo = sw::make_halo<int>(world, grid);
    const Kokkos::View<int**, Kokkos::LayoutRight, Kokkos::HostSpace> field{"field", 4, 5};
    field(2, 3) = 7;
    halo.iexchange(field).wait();
    halo.accumulate(field, sw::op::sum);
    CHECK((field(0, 3) == 7 && field(2, 3) == 14));
    CHECK_THROWS_WITH(halo.exchange(Kokkos::View<int**, Kokkos::LayoutLeft, Kokkos::HostSpace>{"columns", 4, 5}),
                      contains("must be row-major"));
  });
}

TEST_CASE("a view's layout and extents are checked in messages and halos") {
  using left = Kokkos::View<int**, Kokkos::LayoutLeft, Kokkos::HostSpace>;
  using right = Kokkos::View<int**, Kokkos::LayoutRight, Kokkos::HostSpace>;
  static_assert(!sw::shareable<Kokkos::View<const int*, Kokkos::HostSpace, Kokkos::MemoryTraits<Kokkos::Unmanaged>>>);
  sw::run(threads{1}, [](sw::comm<threads>& world) {
    CHECK_THROWS_WITH(sw::sendrecv(world, left{"in", 2, 3}, 0, right{"out", 2, 3}, 0),
                      contains("a column-major layout"));
    CHECK_THROWS_WITH(sw::sendrecv(world, left{"in", 2, 3}, 0, left{"out", 3, 2}, 0), contains("other extents"));
    auto listed = sw::make_halo<int>(world, {sw::parcel{0, std::vector{0, 1, 2, 3}}});
    CHECK_THROWS_WITH(listed.exchange(left{"owned", 2, 2}, right{"ghosts", 2, 2}), contains("different layouts"));
    auto sides = sw::make_halo<int>(world, sw::grid<2>{world, {2, 3}});
    CHECK_THROWS_WITH(sides.exchange(right{"transposed", 5, 4}),
                      contains("extents 5 x 4, but the grid's extents() are 4 x 5"));
  });
}

#ifdef KOKKOS_ENABLE_CUDA
namespace {

/// Launches a slow kernel that sets all `values` to 1, and does not wait for it.
template <class Space>
void launch_slow_fill(const Kokkos::View<double*, Space>& values) {
  Kokkos::parallel_for(
      values.size(), KOKKOS_LAMBDA(std::size_t i) {
        double sum = values(i);
        for (int term = 0; term < 1 << 20; ++term) sum += 0x1p-20;
        values(i) = sum;
      });
}

template <class Space>
double sum_after_kernel(const Kokkos::View<double*, Space>& values) {
  return sw::run(threads{1}, [&](sw::comm<threads>& world) {
    launch_slow_fill(values);
    return sw::exact_sum(world, values);
  });
}

}  // namespace
TEST_CASE("managed and pinned views are read after earlier kernels") {
  CHECK(sum_after_kernel(Kokkos::View<double*, Kokkos::SharedSpace>{"managed", 8}) == 8);
  CHECK(sum_after_kernel(Kokkos::View<double*, Kokkos::SharedHostPinnedSpace>{"pinned", 8}) == 8);
}
#endif

namespace {
int fence_count = 0;
}  // namespace

#if KOKKOS_VERSION < 30500  // it reports no fence to its tools, so the linker sends `Kokkos::fence()` here
// NOLINTNEXTLINE(readability-identifier-naming, bugprone-reserved-identifier)
extern "C" void __wrap__ZN6Kokkos5fenceEv() { ++fence_count; }
#endif

TEST_CASE("a view outside HostSpace is fenced before it is used") {
  std::array<int, 4> values{};
  const Kokkos::View<int*, Kokkos::AnonymousSpace, Kokkos::MemoryTraits<Kokkos::Unmanaged>> elsewhere{values.data(), 4};
  Kokkos::Tools::Experimental::set_begin_fence_callback(
      [](const char*, std::uint32_t, std::uint64_t*) { ++fence_count; });
  sw::run(threads{1}, [&](sw::comm<threads>& world) {
    const auto is_fenced = [&](const auto& view) {
      fence_count = 0;
      sw::sendrecv(world, view, sw::no_rank, view, sw::no_rank);
      return fence_count != 0;
    };
    CHECK(is_fenced(elsewhere));
    CHECK_FALSE(is_fenced(sw::as_view(std::span{values})));
  });
  Kokkos::Tools::Experimental::set_begin_fence_callback(nullptr);
}

TEST_CASE("a request keeps a managed view alive") {
  std::vector<int> sum;
  sw::run(threads{1}, [&](sw::comm<threads>& world) {
    sum = sw::iallreduce(world, Kokkos::View<int[4], Kokkos::HostSpace>{"zeros"}, sw::op::sum).wait();
  });
  CHECK(sum == std::vector(4, 0));
}

TEST_CASE("calls show as Kokkos Tools regions") {
  static std::string regions;
  namespace tools = Kokkos::Tools::Experimental;
  tools::set_push_region_callback([](const char* name) { regions.append(name).append("("); });
  tools::set_pop_region_callback([] { regions.append(") "); });
  sw::kokkos_regions observer;
  sw::run(threads{2}, [](sw::comm<threads>& world) { sw::ibarrier(world).wait(); }, {.observer = &observer});
  tools::set_push_region_callback(nullptr);
  tools::set_pop_region_callback(nullptr);
  CHECK(regions == "shmwin::ibarrier() shmwin::wait() ");
}

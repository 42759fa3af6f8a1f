// Team kernels on shmwin's scratch beside the same on raw Kokkos scratch, in alternating rounds.
#include <cstdio>
#include <functional>

#include "arguments.hpp"
#include "kernels.hpp"
#include "report.hpp"

namespace {
namespace raw {

using namespace kernels;

template <class DataType>
using view = Kokkos::View<DataType, Kokkos::LayoutRight, Kokkos::DefaultExecutionSpace::scratch_memory_space,
                          Kokkos::MemoryTraits<Kokkos::Unmanaged>>;

template <class Kernel>
void launch_tiles(const Kernel& kernel, std::size_t rows, std::size_t columns) {
  const auto bytes = static_cast<int>(view<double**>::shmem_size(rows, columns));
  Kokkos::parallel_for(
      "kernel", kernel.teams().set_scratch_size(0, Kokkos::PerTeam(bytes)),
      KOKKOS_LAMBDA(const member& team) { kernel(team, view<double**>(team.team_scratch(0), rows, columns)); });
}

void launch_histogram(const histogram& kernel) {
  const auto bytes = static_cast<int>(view<int*>::shmem_size(bin_count));
  Kokkos::parallel_for(
      "kernel", kernel.teams().set_scratch_size(0, Kokkos::PerTeam(bytes)), KOKKOS_LAMBDA(const member& team) {
        const view<int*> bins{team.team_scratch(0), int{bin_count}};
        Kokkos::parallel_for(Kokkos::TeamVectorRange(team, int{bin_count}), [&](int b) { bins(b) = 0; });
        team.team_barrier();
        kernel(team, bins);
      });
}

}  // namespace raw

void race(bench::report& out, const char* name, int n, const std::function<void()>& ours,
          const std::function<void()>& peer) {
  std::array<std::vector<double>, 2> times;
  for (std::size_t round = 0; round < (n < 1000 ? 2002U : 82U); ++round) {
    const Kokkos::Timer timer;
    (round % 2 == 0 ? ours : peer)();
    Kokkos::fence();
    times[round % 2].push_back(timer.seconds() * 1e6);
  }
  out.add({"scratch", name, static_cast<std::size_t>(n * n) * sizeof(double), "-", bench::median(times[0]),
           bench::median(times[1])});
}

}  // namespace

int main(int argc, char** argv) try {
  const Kokkos::ScopeGuard kokkos{argc, argv};
  const bench::arguments args{argc, argv};
  if (!args.selects("scratch", "scratch")) return 0;
  std::printf("\nshmwin's scratch beside raw scratch, Kokkos %d on %s\n", KOKKOS_VERSION,
              Kokkos::DefaultExecutionSpace::name());
  bench::report out{"kokkos", args.csv};
  for (const int n : {250, 2001}) {
    using namespace kernels;
    const matrix in{"in", static_cast<std::size_t>(n), static_cast<std::size_t>(n)};
    const matrix result{"out", in.extent(0), in.extent(1)};
    const auto host = Kokkos::create_mirror_view(in);
    for (int i = 0; i < n * n; ++i) host(i / n, i % n) = i % 1009;
    Kokkos::deep_copy(in, host);
    const transpose t{in, result};
    const stencil s{in, result};
    const histogram h{in, counts{"bins"}};
    race(out, "transpose", n, [&] { launch(t); }, [&] { raw::launch_tiles(t, side, side + 1); });
    race(out, "histogram", n, [&] { launch(h); }, [&] { raw::launch_histogram(h); });
    race(out, "stencil", n, [&] { launch(s); }, [&] { raw::launch_tiles(s, side + 2, side + 2); });
  }
} catch (const std::exception& e) {
  std::fprintf(stderr, "%s\n", e.what());
  return 1;
}

// The thread backend beside OpenMP's barrier and reduction, on the same threads, in alternating rounds.
#include <omp.h>

#include <barrier>
#include <cstdio>
#include <functional>

#include <shmwin/shmwin.hpp>

#include "arguments.hpp"
#include "report.hpp"

namespace sw = shmwin;

namespace {

double total = 0;

/// Microseconds a call, on the slowest thread.
double time_calls(sw::comm<sw::backend::thread>& world, const std::function<void()>& call) {
  constexpr int calls = 2000;
  sw::barrier(world);
  const double start = omp_get_wtime();
  for (int i = 0; i < calls; ++i) call();
  return sw::allreduce(world, (omp_get_wtime() - start) / calls * 1e6, sw::op::max);
}

void race(sw::comm<sw::backend::thread>& world, bench::report& out, const char* name, std::size_t bytes,
          const std::function<void()>& ours, const std::function<void()>& peer) {
  std::vector<double> our_times;
  std::vector<double> peer_times;
  for (int round = 0; round < 21; ++round) {
    our_times.push_back(time_calls(world, ours));
    peer_times.push_back(time_calls(world, peer));
  }
  if (world.rank() == 0)
    out.add({"openmp", name, bytes, "private", bench::median(our_times), bench::median(peer_times)});
}

void openmp_barrier() {
#pragma omp barrier
}

void openmp_sum(int threads) {
#pragma omp for reduction(+ : total) schedule(static)
  for (int i = 0; i < threads; ++i) total += 1;
}

}  // namespace

int main(int argc, char** argv) try {
  const bench::arguments args{argc, argv};
  const int threads = std::max(args.threads, 2);
  bench::report out{"threads", args.csv};
  std::printf("\nshmwin on threads, %d ranks, beside OpenMP and std::barrier\n", threads);
  sw::thread_group group{sw::backend::thread{threads}};
  std::barrier standard{threads};
  bool right = true;
#pragma omp parallel num_threads(threads) reduction(&& : right)
  {
    auto& world = group.join(omp_get_thread_num());
    race(world, out, "barrier / omp barrier", 0, [&] { sw::barrier(world); }, openmp_barrier);
    race(world, out, "barrier / std::barrier", 0, [&] { sw::barrier(world); }, [&] { standard.arrive_and_wait(); });
    race(
        world, out, "allreduce / omp reduction", 8,
        [&] { right = sw::allreduce(world, 1.0, sw::op::sum) == threads && right; }, [&] { openmp_sum(threads); });
  }
  return right && total > 0 ? 0 : 1;
} catch (const std::exception& e) {
  std::fprintf(stderr, "%s\n", e.what());
  return 1;
}

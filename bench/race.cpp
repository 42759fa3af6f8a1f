#include "race.hpp"

#include <malloc.h>
#include <sched.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstring>
#include <fstream>
#include <random>

#include <shmwin/detail/os/files.hpp>
#include <shmwin/detail/os/processor.hpp>

namespace bench {

double wall_clock() {
  static const auto origin = std::chrono::steady_clock::now();
  return std::chrono::duration<double, std::micro>{std::chrono::steady_clock::now() - origin}.count();
}

void actor::line_up() {
  std::atomic<std::size_t>& mine = arena_.ranks[static_cast<std::size_t>(rank)].arrived;
  const std::size_t count = lined_up_ + 1;
  mine.store(lined_up_ = count, std::memory_order_release);
  for (int other = 0; other < size; ++other) {
    while (other != rank &&
           arena_.ranks[static_cast<std::size_t>(other)].arrived.load(std::memory_order_acquire) < count) {
      crowded ? static_cast<void>(sched_yield()) : sw::detail::relax();
    }
  }
}

double actor::time(effort how, const entrant& side, bool takes_part) {
  arena::lane& mine = arena_.ranks[static_cast<std::size_t>(rank)];
  pthread_barrier_wait(&arena_.all_actors);
  if (takes_part) lined_up_ = mine.arrived;
  for (std::size_t i = 0; takes_part && i < how.warm_up + how.samples; ++i) {
    side.before();
    line_up();
    const double start = how.microseconds();
    for (std::size_t call = 0; call < how.back_to_back; ++call) side.call();
    const double time = how.microseconds() - start;
    if (i >= how.warm_up) mine.samples[i - how.warm_up] = time / static_cast<double>(how.back_to_back);
    side.after();
  }
  pthread_barrier_wait(&arena_.all_actors);
  std::vector<double> slowest(how.samples);
  for (const arena::lane& theirs : std::span{arena_.ranks}.first(static_cast<std::size_t>(size))) {
    std::ranges::transform(slowest, theirs.samples, slowest.begin(), std::ranges::max);
  }
  return median(slowest);
}

void actor::race(const row& what, effort how, const entrant& shmwin, const entrant& peer, const entrant* limit) {
  // With ranks taking turns, one call of MPI's can take tens of milliseconds.
  const effort peers =
      crowded ? effort{std::min<std::size_t>(how.back_to_back, 4), std::min<std::size_t>(how.samples, 3)} : how;
  std::vector<row> rounds(how.rounds, what);
  for (row& round : rounds) {
    round.ours = time(how, shmwin, ours != nullptr);
    round.peer = time(peers, peer, in_mpi);
    if (limit != nullptr)
      round.limit = time({how.back_to_back, std::min<std::size_t>(how.samples, 11)}, *limit, in_mpi);
  }
  std::ranges::sort(rounds, {}, &row::ratio);
  add(rounds[rounds.size() / 2]);
}

void actor::race_with_limit(const row& what, const entrant& shmwin, const entrant& peer, bool sums) {
  const std::size_t count = what.bytes <= 32 ? 0 : what.bytes / sizeof(double);
  const std::size_t stride = sw::detail::round_up(count * sizeof(double), 4096) + 1024;
  plain_.resize(std::max(plain_.size(), 3 * stride / sizeof(double)));
  auto* const a = reinterpret_cast<std::byte*>(plain_.data());
  const auto& add = sw::detail::builtin_combiner<double, sw::op::sum_t>;
  const entrant limit{[&] {
    line_up();
    if (count != 0)
      sums ? add.function(add.state, a, a + stride, a + 2 * stride, count)
           : void(std::memcpy(a, a + stride, what.bytes));
  }};
  race(what, effort_for(what.bytes), shmwin, peer, &limit);
}

double actor::sum_over_processes(double term) {
  pthread_barrier_wait(&arena_.all_actors);
  if (in_mpi) MPI_Allreduce(MPI_IN_PLACE, &term, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
  return term;
}

double actor::peak_of(const entrant& side, bool takes_part) {
  const auto status = [](const char* key) {
    return static_cast<double>(sw::detail::number_after(sw::detail::read_file("/proc/self/status"), key).value_or(0));
  };
  malloc_trim(0);
  sum_over_processes(0);
  if (in_mpi) std::ofstream{"/proc/self/clear_refs"} << 5;
  const double before = status("VmRSS:");
  time({1, 1, 1, 0}, side, takes_part);
  return sum_over_processes((status("VmHWM:") - before) / 1024);
}

effort actor::effort_for(std::size_t bytes) const {
  const std::size_t samples = std::clamp<std::size_t>((std::size_t{4} << 20U) / (bytes + 1), 2, 101);
  return bytes <= 32 ? effort{200, 11} : effort{1, crowded ? 1 + samples / 4 : samples, samples > 3 ? 5U : 3U};
}

std::vector<std::size_t> actor::lengths() const {
  std::vector<std::size_t> all{1, 4, 25, 128, 625, 2048, 12500, 32768, 131072, 375001, 2097152};
  std::mt19937 random{args.seed};
  for (std::size_t i = 1; args.seed != 0 && i < all.size(); ++i) {
    const double band = static_cast<double>(i - 1) + std::uniform_real_distribution{}(random);
    all[i] = static_cast<std::size_t>(std::exp2(1 + 2 * band));
  }
  if (crowded) all = {1, 125, 12500};
  std::erase_if(all, [&](std::size_t length) { return length * sizeof(double) > args.longest; });
  return all;
}

}  // namespace bench

#pragma once

#include <sched.h>

#include <cstddef>

#include <shmwin/detail/base/arithmetic.hpp>
#include <shmwin/detail/base/small_vector.hpp>

// Which processors the ranks may use.
namespace shmwin::detail {

// Null unless the program has OpenMP.
[[gnu::weakref("omp_get_proc_bind")]] static int openmp_binds();
[[gnu::weakref("omp_get_num_places")]] static int openmp_place_count();
[[gnu::weakref("omp_get_place_num_procs")]] static int openmp_place_size(int place);
[[gnu::weakref("omp_get_place_proc_ids")]] static void openmp_place(int place, int* cpus);

/// Those that this thread may run on.
inline cpu_set_t allowed_cpus() {
  cpu_set_t cpus;
  if (::sched_getaffinity(0, sizeof cpus, &cpus) != 0) {  // more processors than a set holds
    for (std::size_t cpu = 0; cpu < CPU_SETSIZE; ++cpu) CPU_SET(cpu, &cpus);
  }
  return cpus;
}

/// Those that the process was given. Under `OMP_PROC_BIND` OpenMP binds the first thread to one of its places as the
/// program loads, and then only its list of places tells what the process had.
[[gnu::cold]] inline cpu_set_t process_cpus() {
  cpu_set_t cpus = allowed_cpus();
  if (openmp_binds == nullptr || openmp_place_count == nullptr || openmp_place_size == nullptr ||
      openmp_place == nullptr || openmp_binds() == 0)
    return cpus;
  for (int place = 0; place < openmp_place_count(); ++place) {
    small_vector<int> ids(index(openmp_place_size(place)));
    openmp_place(place, ids.data());
    for (const int cpu : ids) CPU_SET(index(cpu), &cpus);
  }
  return cpus;
}

/// For a process that runs so many ranks.
inline cpu_set_t cpus_for(int threads) { return threads > 1 ? process_cpus() : allowed_cpus(); }

}  // namespace shmwin::detail

#include "solver.hpp"

#ifdef WITH_ALL_PARTS
#include <shmwin/device/scratch.hpp>

/// The sum over ten teams of what each finds in its scratch.
int run_kernel() {
  using ones = shmwin::scratch<int[4]>;
  using policy = Kokkos::TeamPolicy<>;
  int total = 0;
  shmwin::parallel_reduce(
      "consumer", policy(10, 1), KOKKOS_LAMBDA(const policy::member_type&, int& sum, ones::view v) { sum += v(3); },
      total, ones{}.filled(1));
  return total;
}
#else
int run_kernel() { return 0; }
#endif

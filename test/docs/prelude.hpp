#pragma once

// What the manual's fragments take for granted.
#include <array>
#include <atomic>
#include <cmath>
#include <cstdio>
#include <initializer_list>
#include <mdspan>
#include <numeric>
#include <print>
#include <stdexcept>
#include <string>
#include <vector>

#include <shmwin/backend/hybrid.hpp>
#include <shmwin/backend/mpi.hpp>
#ifdef WITH_KOKKOS
#include <shmwin/device/scratch.hpp>
#include <shmwin/device/view.hpp>
#endif

namespace sw = shmwin;
using B = sw::backend::mpi;

void use(const auto&... /*results*/) {}

inline int run_pages([[maybe_unused]] int argc, [[maybe_unused]] char** argv,
                     std::initializer_list<void (*)(sw::comm<B>&)> pages) {
#ifdef WITH_KOKKOS
  const Kokkos::ScopeGuard kokkos{argc, argv};
#endif
  for (const auto page : pages) {
    sw::run(B{}, [&](sw::comm<B>& world) {
      if (world.size() != 2 || world.node_count() != 1) throw std::logic_error{"this needs two ranks on one node"};
      page(world);
    });
  }
  return 0;
}

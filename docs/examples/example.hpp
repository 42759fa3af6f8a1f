#pragma once

#include <cstdio>
#include <exception>
#include <span>
#include <string_view>

#include <shmwin/shmwin.hpp>
#ifdef WITH_MPI
#include <shmwin/backend/hybrid.hpp>
#include <shmwin/backend/mpi.hpp>
#endif

/// The `main` of every example: runs `body` on the backend that the command line names.
template <class Body>
int run_example(int argc, char** argv, Body body) try {
  const std::span arguments{argv, static_cast<std::size_t>(argc)};
  const std::string_view backend = argc > 1 ? arguments[1] : "threads";
  if (backend == "threads") return shmwin::run(shmwin::backend::thread{4}, body), 0;
#ifdef WITH_MPI
  if (backend == "mpi") return shmwin::run(shmwin::backend::mpi{}, body), 0;
  if (backend == "hybrid") return shmwin::run(shmwin::backend::hybrid{2}, body), 0;
#endif
  std::fprintf(stderr, "usage: %s [threads | mpi | hybrid]; the last two need a build with MPI\n", arguments[0]);
  return 2;
} catch (const std::exception& e) {
  std::fprintf(stderr, "%s\n", e.what());
  return 1;
}

#pragma once

#include <memory>
#include <string>

#include <shmwin/backend/hybrid.hpp>
#include <shmwin/backend/mpi.hpp>

/// One of the three backends, chosen when the program runs, so that a test or a benchmark is compiled once for all.
struct any_backend {
  std::string name;
  int threads = 1;
  MPI_Comm processes = MPI_COMM_WORLD;

  [[nodiscard]] std::shared_ptr<shmwin::detail::host> connect(const shmwin::options& opts) const {
    if (name == "threads") return shmwin::backend::thread{threads}.connect(opts);
    if (name == "mpi") return shmwin::backend::mpi{processes}.connect(opts);
    if (name == "hybrid") return shmwin::backend::hybrid{threads, processes}.connect(opts);
    throw shmwin::usage_error{"there is no backend \"" + name + "\": choose threads, mpi or hybrid"};
  }
};

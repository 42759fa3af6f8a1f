// Programs that are put together from parts which were built apart. The first argument names one.
#include <dlfcn.h>

#include <complex>
#include <cstdio>
#include <map>

#include <shmwin/backend/mpi.hpp>

#include "job.hpp"

namespace sw = shmwin;
using mpi = sw::backend::mpi;

namespace {

const char* plugin_path = nullptr;

struct plugin {
  plugin() { require(handle != nullptr); }
  plugin(const plugin&) = delete;
  plugin& operator=(const plugin&) = delete;
  ~plugin() { dlclose(handle); }

  [[nodiscard]] int count_ranks() const { return reinterpret_cast<int (*)()>(dlsym(handle, "count_ranks"))(); }

  void* handle = dlopen(plugin_path, RTLD_NOW);
};

void plugin_is_unloaded() {
  MPI_Init(nullptr, nullptr);
  require(plugin{}.count_ranks() == 2);
  MPI_Finalize();
}

/// Rank 0's sum ends only if rank 1 advances it while waiting inside the plugin.
void plugin_advances_requests() {
  const plugin library;
  sw::run(mpi{}, [&](sw::comm<mpi>& world) {
    require(library.count_ranks() == 2);
    std::vector<double> x(1U << 20U, 1.0);
    sw::request<> sum = sw::iallreduce(world, x, x, sw::op::sum);
    if (world.rank() == 0) sum.wait();
    require(library.count_ranks() == 2);
    sum.wait();
    require(x.back() == 2);
  });
}

struct cell {
  short material;
};

/// Each process may come from another compiler.
void types_match() {
  sw::run(mpi{}, [](sw::comm<mpi>& world) {
    struct particle {
      long long id;
    };
    require(sw::allreduce(world, std::size_t{1}, sw::op::sum) == 2);
    require(sw::allreduce(world, std::complex<float>{1, 0}, std::plus<>{}).real() == 2);
    require(sw::allgather(world, cell{}).size() == 2 && sw::allgather(world, particle{}).size() == 2);
    require(sw::make_window<std::array<unsigned short, 3>>(world, 1, sw::growth::geometric{}).ranks().size() == 2);
  });
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc > 2) plugin_path = argv[2];
  const std::map<std::string, void (*)()> jobs{JOB(plugin_is_unloaded), JOB(plugin_advances_requests),
                                               JOB(types_match)};
  jobs.at(argv[1])();
  std::puts("finished");
} catch (const std::exception& e) {
  std::puts(e.what());
  return 1;
}

// Cases that need a process with limits or settings of its own. The argument names one.
#include <sched.h>

#include <algorithm>
#include <cstdio>
#include <fstream>
#include <map>
#include <memory>
#include <sstream>

#include <shmwin/shmwin.hpp>
#ifdef WITH_MPI
#include <shmwin/backend/mpi.hpp>
#endif
#ifdef _OPENMP
#include <omp.h>
#endif

#include "job.hpp"

namespace sw = shmwin;
using threads = sw::backend::thread;
using comm = sw::comm<threads>;

namespace {

void large_locals() {
  sw::run(threads{2}, [](comm& world) {
    std::array<volatile char, 6U << 20U> locals;
    for (std::size_t i = locals.size(); i > 0; i -= 4096) locals.at(i - 1) = 1;
    require(sw::allreduce(world, int{locals.back()}, sw::op::sum) == 2);
  });
}

struct field {
  field() = default;
  field(const field& a, const field& b) { std::ranges::transform(a.cells, b.cells, cells.begin(), std::plus{}); }
  friend field operator+(const field& a, const field& b) { return {a, b}; }
  std::array<int, 1U << 20U> cells;
};

/// For a stack that is smaller than one value.
void large_values() {
  sw::run(threads{3}, [](comm& world) {
    const auto in = std::make_unique<field>();
    const auto out = std::make_unique<field>();
    in->cells.back() = 1;
    sw::allreduce(world, *in, *out, sw::op::sum);
    require(out->cells.back() == 3);
    sw::iexclusive_scan(world, *in, *out, sw::op::sum, *in).wait();
    require(out->cells.back() == 1 + world.rank());
    // NOLINTNEXTLINE(modernize-make-unique): that would copy it
    const std::unique_ptr<field> returned{new field(sw::allreduce(world, *in, sw::op::sum))};
    require(returned->cells.back() == 3);
    sw::request<> sent = sw::isend(world, *in, (world.rank() + 1) % 3);
    require(sw::recv(world, *out, sw::any_source).count == 1 && out->cells.back() == 1);
  });
}

template <class Backend>
void reserve_a_lot(const Backend& backend) {
  sw::run(backend, [](auto& world) {
    require(world.node().size() == 2);
    try {
      require(sw::make_window<double>(world, 1, sw::growth::stable{1U << 30U}).local().size() == 1);
    } catch (const sw::memory_error& e) {
      std::puts(e.what());
    }
    require(sw::make_window<double>(world, 1000000).all().size() == 2000000);
  });
}

/// For files of at most 100 MB. The windows have more than that together.
template <class Backend>
void grow_past_one_file(const Backend& backend) {
  sw::run(backend, [](auto& world) {
    require(world.node().size() == 2);
    const std::vector<char> piece(1000000, 'x');
    std::array<sw::window<char, Backend, sw::growth::geometric>, 4> windows;
    for (auto& w : windows) {
      for (w = {world, 0}; w.local().size() < 15000000;) w.append(piece);
    }
    for (const auto& w : windows) require(std::ranges::count(w.segment(0), 'x') == 15000000);
  });
}

void grows_on_threads() { grow_past_one_file(threads{2}); }

void reserves_on_threads() { reserve_a_lot(threads{2}); }

#ifdef WITH_MPI
void grows_on_processes() { grow_past_one_file(sw::backend::mpi{}); }
void reserves_on_processes() { reserve_a_lot(sw::backend::mpi{}); }
#endif

/// Where huge pages are set to `always`, each byte that is touched in any other mapping takes a whole one.
void refuses_huge_pages() {
  sw::run(threads{1}, [](comm& world) {
    const auto sparse = sw::make_window<char>(world, 1, sw::growth::stable{1U << 30U});
    const auto address = reinterpret_cast<std::uintptr_t>(sparse.local().data());
    std::ifstream maps{"/proc/self/smaps"};
    bool is_inside = false;
    for (std::string line; std::getline(maps, line);) {
      std::uintptr_t first = 0;
      std::uintptr_t last = 0;
      char dash = 0;
      if (std::istringstream{line} >> std::hex >> first >> dash >> last && dash == '-')
        is_inside = first <= address && address < last;
      if (is_inside && line.starts_with("VmFlags:")) std::puts(line.c_str());
    }
  });
}

#ifdef _OPENMP
void bound_by_openmp() {
  std::array<cpu_set_t, 2> cpus{};
  sw::run(threads{2}, [&](comm& world) {
    sched_getaffinity(0, sizeof(cpu_set_t), &cpus.at(static_cast<std::size_t>(world.rank())));
  });
  require(CPU_COUNT(cpus.data()) == 1 && CPU_COUNT(&cpus[1]) == omp_get_num_places());
}
#endif

}  // namespace

int main(int /*argc*/, char** argv) try {
  const std::map<std::string, void (*)()> cases{
#ifdef WITH_MPI
      JOB(reserves_on_processes), JOB(grows_on_processes),
#endif
#ifdef _OPENMP
      JOB(bound_by_openmp),
#endif
      JOB(large_locals),          JOB(large_values),       JOB(reserves_on_threads),
      JOB(grows_on_threads),      JOB(refuses_huge_pages)};
  cases.at(argv[1])();
  std::puts("finished");
} catch (const std::exception& e) {
  std::puts(e.what());
  return 1;
}

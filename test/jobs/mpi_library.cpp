// Cases that depend on how an MPI library behaves. The argument names one. The executable is not position-independent.
#include <sched.h>
#include <sys/mount.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdio>
#include <cstring>
#include <map>
#include <memory>
#include <optional>
#include <ranges>
#include <string>
#include <thread>
#include <vector>

#include <shmwin/backend/hybrid.hpp>
#include <shmwin/backend/mpi.hpp>

#include "job.hpp"

namespace sw = shmwin;
using mpi = sw::backend::mpi;
using comm = sw::comm<mpi>;
using namespace std::chrono_literals;

namespace {

std::map<MPI_Win, std::span<char>> mpi_windows;  // that are alive, with the first process's memory
bool commits_windows = false;
bool sends_synchronously = false;
bool fails_to_create_groups = false;
int max_send_size = 0;
int tag_limit = 0;

}  // namespace

extern "C" int MPI_Win_allocate_shared(MPI_Aint size, int disp_unit, MPI_Info info, MPI_Comm comm, void* baseptr,
                                       MPI_Win* win) {
  const int code = PMPI_Win_allocate_shared(size, disp_unit, info, comm, baseptr, win);
  if (commits_windows && size != 0) std::memset(*static_cast<void**>(baseptr), 0, static_cast<std::size_t>(size));
  char* first = nullptr;
  PMPI_Win_shared_query(*win, 0, &size, &disp_unit, static_cast<void*>(&first));
  mpi_windows[*win] = {first, static_cast<std::size_t>(size)};
  return code;
}

extern "C" int MPI_Win_free(MPI_Win* win) {
  mpi_windows.erase(*win);
  return PMPI_Win_free(win);
}

extern "C" int MPI_Isend(const void* buf, int count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm,
                         MPI_Request* request) {
  require(tag_limit == 0 || tag <= tag_limit);
  if (!sends_synchronously) return PMPI_Isend(buf, count, datatype, dest, tag, comm, request);
  max_send_size = std::max(max_send_size, count);
  return PMPI_Issend(buf, count, datatype, dest, tag, comm, request);
}

extern "C" int MPI_Comm_get_attr(MPI_Comm comm, int comm_keyval, void* attribute_val, int* flag) {
  const int code = PMPI_Comm_get_attr(comm, comm_keyval, attribute_val, flag);
  if (comm_keyval == MPI_TAG_UB && tag_limit != 0) *static_cast<int**>(attribute_val) = &tag_limit;
  return code;
}

extern "C" int MPI_Comm_create_group(MPI_Comm comm, MPI_Group group, int tag, MPI_Comm* newcomm) {
  return fails_to_create_groups ? MPI_ERR_GROUP : PMPI_Comm_create_group(comm, group, tag, newcomm);
}

namespace {

constexpr sw::options separate_nodes{.processes_per_node = 1};

/// Whether the bytes of `marker`, which occur nowhere else, can be read through one of MPI's windows.
bool lies_in_mpi_window(std::span<const char> marker) {
  return std::ranges::any_of(mpi_windows | std::views::values, [&](std::span<char> memory) {
    return memmem(memory.data(), memory.size(), marker.data(), marker.size()) != nullptr;
  });
}

void windows_lie_in_mpi_memory() {
  sw::run(mpi{}, [](comm& world) {
    for (const std::size_t size : {64U, 20'000'000U}) {
      const auto fill = [&](std::span<char> part, std::size_t /*offset*/) {
        std::ranges::fill(part, static_cast<char>('t' + size % 7));
      };
      const auto table = sw::replicate<char>(world, size, fill);
      auto fixed = sw::make_window<char>(world, size);
      std::ranges::fill(fixed.local(), static_cast<char>('A' + size % 7));
      fixed.sync();
      require(lies_in_mpi_window(std::span{table}.first(64)) && lies_in_mpi_window(fixed.all().first(64)));
    }
  });
}

void committed_windows_are_not_kept() {
  commits_windows = true;
  sw::run(mpi{}, [](comm& world) {
    const auto fixed = sw::make_window<char>(world, 40'000'000);
    require(world.node_count() == 1 && fixed.all().back() == 0 && mpi_windows.empty());
  });
}

/// The callback makes a collective call on the communicator that it destroys.
void attach_communicator(MPI_Comm caller, int& deletion_count) {
  const auto delete_cached = [](MPI_Comm /*comm*/, int /*key*/, void* cached, void* count) {
    const std::unique_ptr<comm> owned{static_cast<comm*>(cached)};
    *static_cast<int*>(count) += sw::allreduce(*owned, 1, sw::op::sum) == owned->size() ? 1 : 0;
    return MPI_SUCCESS;
  };
  int key = 0;
  MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, +delete_cached, &key, &deletion_count);
  MPI_Comm_set_attr(caller, key, new comm{mpi{caller}, separate_nodes});
}

void attribute_callbacks_use_communicators() {
  MPI_Init(nullptr, nullptr);
  int deletion_count = 0;
  const comm world{mpi{}};
  attach_communicator(world.native_handle(), deletion_count);
  if (const std::optional<comm> part = world.split(0, 0)) attach_communicator(part->native_handle(), deletion_count);
  require(world.split(0, 0) && deletion_count == 1);
  MPI_Finalize();
  require(deletion_count == 2);
}

void threads_make_communicators_at_once() {
  sw::run(mpi{}, [](comm& world) {
    const std::array parents{world.split(0, 0), world.split(0, 0)};
    const auto split_repeatedly = [](const std::optional<comm>& parent) {
      for (int i = 0; parent && i < 150; ++i) {
        const comm adopted = i % 10 == 0 ? comm{mpi{parent->native_handle()}} : comm{};
        const std::optional<comm> part = (adopted ? adopted : *parent).split(0, 0);
        require(part && sw::allreduce(*part, 1, sw::op::sum) == parent->size());
      }
    };
    const std::jthread worker{split_repeatedly, std::cref(parents[0])};
    split_repeatedly(parents[1]);
  });
}

void errors_keep_the_text_of_mpi() {
  sw::run(mpi{}, [](comm& world) {
    std::array<char, MPI_MAX_ERROR_STRING> expected{};
    int length = 0;
    MPI_Error_string(MPI_ERR_GROUP, expected.data(), &length);
    fails_to_create_groups = true;
    try {
      require(!world.split(0, 0));
    } catch (const sw::error& e) {
      require(std::string{e.what()}.contains(expected.data()));
    }
  });
}

/// With synchronous sends, a `send` that returns before its MPI requests are complete is far too early.
void sends_complete_in_mpi() {
  sw::run(
      mpi{},
      [](comm& world) {
        std::array<char, 4096> data{};
        MPI_Request barrier = MPI_REQUEST_NULL;
        sends_synchronously = true;
        if (world.rank() == 0) sw::send(world, data, 1);
        MPI_Ibarrier(MPI_COMM_WORLD, &barrier);
        if (world.rank() == 1) {
          int has_returned = 0;
          for (int i = 0; i < 200 && has_returned == 0; ++i) {
            std::this_thread::sleep_for(1ms);
            MPI_Test(&barrier, &has_returned, MPI_STATUS_IGNORE);
          }
          require(has_returned == 0);
          sw::recv(world, data, 0);
        }
        MPI_Wait(&barrier, MPI_STATUS_IGNORE);
        sends_synchronously = false;
        require(max_send_size <= 4000);  // below every eager limit, so that no receive needs its sender
      },
      separate_nodes);
}

void hundreds_of_halos_have_few_tags() {
  tag_limit = 524287;
  sw::run(
      sw::backend::hybrid{128},
      [](sw::comm<sw::backend::hybrid>& world) {
        const sw::grid<2> grid{world, {32, 32}, 1, {true, true}};
        std::vector<sw::halo<int, sw::backend::hybrid>> halos;
        while (halos.size() < 200) halos.push_back(sw::make_halo<int>(world, grid));
        for (const std::size_t i : {0U, 199U}) {
          std::vector<int> field(grid.size(), world.rank());
          halos[i].exchange(field);
          require(field[0] == grid.owner_of({(grid.first()[0] + 31) % 32, (grid.first()[1] + 31) % 32}));
        }
      },
      separate_nodes);
}

void tags_run_out() {
  tag_limit = 2000;
  sw::run(
      mpi{},
      [](comm& world) {
        const auto get_error = [](auto repeat) -> std::string {
          try {
            for (int i = 0; i < 2000; ++i) repeat();
          } catch (const sw::usage_error& e) {
            return e.what();
          }
          return {};
        };
        const sw::grid<1> line{world, {8}};
        std::vector<sw::halo<int, mpi>> halos;
        require(get_error([&] { halos.push_back(sw::make_halo<int>(world, line)); }).contains("destroy some halos"));
        halos.clear();
        require(get_error([&] { require(sw::make_halo<int>(world, line).ghost_count() == 1); }).empty());

        const std::vector data(2000, 7);
        std::vector<sw::request<>> sends;
        require(get_error([&] {
                  sends.push_back(sw::isend(world, data, 1 - world.rank()));
                }).contains("pending long sends"));
        sw::barrier(world);
        for (std::size_t i = 0; i < sends.size(); ++i)
          require(sw::recv_message<int>(world, 1 - world.rank()).values == data);
        sw::wait_all(sends);
      },
      separate_nodes);
}

/// The first process has a /dev/shm of its own, which MPI does not notice.
void private_shm_is_another_node() {
  MPI_Init(nullptr, nullptr);
  MPI_Barrier(MPI_COMM_WORLD);
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  require(rank != 0 || (unshare(CLONE_NEWNS) == 0 && mount("none", "/dev/shm", "tmpfs", 0, nullptr) == 0));
  const comm world{mpi{}};
  require(world.node_count() == 2 && world.node().size() == (rank == 0 ? 1 : 2));
  require(sw::allreduce(world, 1, sw::op::sum) == 3);
  MPI_Finalize();
}

}  // namespace

int main(int /*argc*/, char** argv) try {
  const std::map<std::string, void (*)()> cases{JOB(windows_lie_in_mpi_memory),
                                                JOB(committed_windows_are_not_kept),
                                                JOB(attribute_callbacks_use_communicators),
                                                JOB(threads_make_communicators_at_once),
                                                JOB(errors_keep_the_text_of_mpi),
                                                JOB(sends_complete_in_mpi),
                                                JOB(hundreds_of_halos_have_few_tags),
                                                JOB(tags_run_out),
                                                JOB(private_shm_is_another_node)};
  cases.at(argv[1])();
  std::puts("finished");
} catch (const std::exception& e) {
  std::puts(e.what());
  return 1;
}

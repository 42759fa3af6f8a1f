#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include <shmwin/backend/mpi/calls.hpp>
#include <shmwin/backend/mpi/network.hpp>
#include <shmwin/backend/mpi/node_window.hpp>
#include <shmwin/backend/mpi/posix_memory.hpp>
#include <shmwin/backend/mpi/runtime.hpp>
#include <shmwin/backend/mpi/topology.hpp>
#include <shmwin/detail/cluster/network_algorithms.hpp>
#include <shmwin/detail/host/host.hpp>
#include <shmwin/detail/os/limits.hpp>
#include <shmwin/detail/os/slab_mapping.hpp>
#include <shmwin/detail/os/system.hpp>

namespace shmwin::detail::mpi {

/// The host of both backends whose ranks live in MPI processes.
class process_host final : public host {
 public:
  /// Collective over `parent`. `is_whole_process` says that the process has no other rank than this one, ever.
  static std::shared_ptr<host> connect(MPI_Comm parent, int threads, const options& opts, bool is_whole_process) {
    runtime& mpi = runtime::start(is_whole_process ? MPI_THREAD_SERIALIZED : MPI_THREAD_MULTIPLE);
    if (parent == MPI_COMM_NULL) raise<usage_error>({"the communicator is MPI_COMM_NULL"});
    int is_inter = 0;
    SHMWIN_MPI(MPI_Comm_test_inter, parent, &is_inter);
    if (is_inter != 0) raise<usage_error>({"the communicator is an intercommunicator; merge it first"});
    MPI_Comm own = duplicate(parent);
    std::uint64_t key = random_token() | 1U;
    broadcast(own, key, 0);
    const blocking_section section = enter_blocking_section(own, key);
    std::optional<topology> found;
    std::optional<layout> where;
    try {
      mpi.free_closed(own);
      where = found.emplace(own, threads, opts).ranks();
    } catch (const usage_error&) {
      SHMWIN_MPI(MPI_Comm_free, &own);
      throw;
    }
    const auto made = std::make_shared<process_host>(std::move(*where), found->config, found->oversubscribed,
                                                     flavour{&mpi, found->mpi_knows_nodes, is_whole_process});
    made->start(own, key);
    return made;
  }

  struct flavour {
    runtime* mpi;
    bool mpi_knows_nodes;
    bool is_whole_process;
  };

  process_host(layout where, const settings& chosen, bool is_oversubscribed, flavour kind)
      : host(std::move(where), chosen, is_oversubscribed), mpi_(*kind.mpi), kind_(kind), tags_(ranks) {
    needs_polling = true;
    blocking_lock = get_blocking_lock();
    if (kind.is_whole_process) only_rank = mpi_.rank;
  }

  /// A communicator for the application's own calls, on which shmwin makes none. Null until it has been made.
  [[nodiscard]] MPI_Comm native_handle(bool of_node) const { return natives_[of_node ? 1 : 0]; }

  /// Collective over its processes, within a `blocking_section`. Throws memory_error in all of them.
  MPI_Comm make_native_handle(bool of_node) {
    MPI_Comm made =
        mpi_.keep_native(*resources_, of_node ? comm_of(ranks.subset(ranks.members()), ~key) : comm_of(ranks, key));
    copy_error_handler(first_->natives_[0], made);
    return natives_[of_node ? 1 : 0] = made;
  }

  std::byte* map_slab(std::size_t bytes) override {
    if (size_of(node_) == 1)
      return mappings_.emplace_back(map_private_slab(bytes, true)).get();  // MPI would use the heap
    if (!mpi::everywhere(node_, fits_a_file(bytes) && has_addresses_for(bytes))) return nullptr;

    // Open MPI refuses a window for which /dev/shm has no room, and some fabrics pin a whole window. So a slab that is
    // too large ever to be filled is POSIX shared memory instead. So is any slab under `ulimit -v` or near `ulimit -f`,
    // since an MPI window takes more addresses and a longer file.
    const bool suits_mpi =
        bytes < shm_headroom().bytes / 2 && fits_a_file(2 * bytes) && soft_limit(RLIMIT_AS) == SIZE_MAX;
    mapping slab;
    if (uses_mpi_windows_ && mpi::everywhere(node_, suits_mpi)) {
      const blocking_section section = enter_blocking_section(node_, key);
      slab = map_window(node_, bytes, resources_->windows);
      uses_mpi_windows_ = slab != nullptr;
    }
    return mappings_.emplace_back(slab ? std::move(slab) : map_posix_slab(node_, bytes)).get();
  }

  std::vector<open_file> open_files() override {
    std::vector<open_file> files(mpi::everywhere(node_, fits_a_file(SIZE_MAX)) ? 1 : most_files);
    for (open_file& file : files) file = open_shared_file(node_, 0);
    std::erase_if(files, [](const open_file& file) { return !file; });
    return files;
  }

  bool everywhere(bool condition) override { return mpi::everywhere(own_, condition); }

  /// It takes one of MPI's contexts at most: for its own traffic if it spans nodes, and otherwise for the
  /// application's.
  std::shared_ptr<host> subset(std::span<const int> chosen, std::uint64_t context) override {
    const auto part = std::make_shared<process_host>(ranks.subset(chosen), config, oversubscribed, kind_);
    part->first_ = first_;
    part->open(mix(first_->key, context) + index(part->ranks[0].origin));
    if (part->ranks.node_count() > 1) {
      part->own_ = mpi_.keep(*part->resources_, part->comm_of(part->ranks, part->key));
      part->connect_nodes();
    } else if (kind_.is_whole_process) {
      part->natives_[1] = part->make_native_handle(false);
    }
    return part;
  }

  small_vector<std::uint64_t> claim_destroyed() override { return mpi_.claim_closed(); }

  void free_claimed(std::span<const std::uint64_t> own, std::span<std::uint64_t> all) override {
    mpi_.free_claimed(own, all);
  }

  /// A probe that finds nothing makes progress, except on a communicator of one process.
  void poll() override {
    int found = 0;
    if (polls_on_main_thread_only_ && (MPI_Is_thread_main(&found) != MPI_SUCCESS || found == 0)) return;
    probe(resources_->processes > 1 ? own_ : MPI_COMM_WORLD, MPI_ANY_SOURCE, tags_.unused());
  }

  [[noreturn]] void abort() override { abort_job(); }

  void set_running(bool running) override { mpi_.runs += running ? 1 : -1; }

 private:
  /// Takes over `own`, whose ranks are the processes that the backend started. `common_key` is the same in all of them.
  void start(MPI_Comm own, std::uint64_t common_key) {
    open(common_key);
    own_ = node_ = mpi_.keep(*resources_, own);
    if (kind_.is_whole_process) natives_[0] = mpi_.keep_native(*resources_, duplicate(own));
    SHMWIN_MPI(MPI_Comm_set_errhandler, own, MPI_ERRORS_RETURN);
    if (ranks.node_count() > 1) {
      node_ = mpi_.keep(*resources_, comm_of(ranks.subset(ranks.members()), key));
      connect_nodes();
    }
    if (!kind_.is_whole_process) return;
    natives_[1] = mpi_.keep_native(*resources_, duplicate(node_));
    copy_error_handler(natives_[0], natives_[1]);
  }

  void open(std::uint64_t common_key) {
    key = common_key;
    resources_.reset(&mpi_.open(key, *this, ranks.process_count()));
  }

  void connect_nodes() {
    resources_->net = std::make_unique<point_to_point>(own_, tags_);
    net = resources_->net.get();
    cluster = &algorithms_;
  }

  /// The communicator of the processes of `where`. `label` tells concurrent calls apart. Throws memory_error.
  [[nodiscard]] MPI_Comm comm_of(const layout& where, std::uint64_t label) const {
    std::vector<int> processes(index(where.process_count()));
    for (int rank = 0; rank < where.size(); ++rank)
      processes[index(where[rank].process)] = first_->ranks[where[rank].origin].process;
    MPI_Comm made = MPI_COMM_NULL;
    if (const int code = create_subset(first_->own_, processes, first_->tags_.subset(label), made);
        code != MPI_SUCCESS) {
      raise<memory_error>(
          {"shmwin holds ", mpi_.communicators_held(),
           " of this process's communicators; if MPI has no context for another (MPICH's limit is 2048), "
           "destroy some on all their ranks: ",
           describe_error(code, "MPI_Comm_create_group")});
    }
    SHMWIN_MPI(MPI_Comm_set_errhandler, made, MPI_ERRORS_RETURN);
    return made;
  }

  struct closer {
    runtime* mpi;
    void operator()(resources* e) const { mpi->close(*e); }
  };

  runtime& mpi_;
  const process_host* first_ = this;  // that of the ranks which the backend started, whose group outlives all others
  MPI_Comm own_ = MPI_COMM_NULL;      // a subset of one node has none
  MPI_Comm node_ = MPI_COMM_NULL;     // no subset has one
  std::array<MPI_Comm, 2> natives_{MPI_COMM_NULL, MPI_COMM_NULL};
  flavour kind_;
  bool uses_mpi_windows_ = kind_.mpi_knows_nodes;  // until one has been unusable
  tag_plan tags_;
  const bool polls_on_main_thread_only_ = thread_level() < MPI_THREAD_SERIALIZED;
  std::unique_ptr<resources, closer> resources_{nullptr, closer{&mpi_}};
  network_algorithms algorithms_;
  std::vector<mapping> mappings_;
};

}  // namespace shmwin::detail::mpi

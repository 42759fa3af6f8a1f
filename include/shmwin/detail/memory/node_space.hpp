#pragma once

#include <fcntl.h>
#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <mutex>
#include <utility>
#include <vector>

#include <shmwin/detail/base/spin_lock.hpp>
#include <shmwin/detail/host/host.hpp>
#include <shmwin/detail/memory/release_log.hpp>
#include <shmwin/detail/memory/slabs.hpp>
#include <shmwin/detail/os/slab_mapping.hpp>

namespace shmwin::detail {

/// Where a node's slabs come from, and where this process has them.
///
/// The backend's slabs take a call of all the node's processes. *Sparse* slabs are parts of files that every process
/// opened at the start, so any of them can make or map one without the others, and no fabric knows of it. If the node
/// has one process, they are its private memory.
class node_space {
 public:
  /// In shared memory, and zero at first.
  struct shared_state {
    alignas(flag_spacing) spin_lock lock;
    std::array<std::size_t, host::most_files> file_sizes;
    release_log::shared_state releases;
  };

  node_space(host& backend, bool is_shared)
      : in_shm(is_shared), backend_(backend), files_(is_shared ? backend.open_files() : std::vector<open_file>{}) {}

  void attach(shared_state& state) {
    state_ = &state;
    releases_.attach(state.releases);
  }

  [[nodiscard]] static bool is_sparse(address at) { return (at & sparse) != 0; }

  /// Collective over the node's processes, and null in all of them if one cannot have it.
  const slab* map_from_backend(std::size_t bytes) {
    if (bytes > largest_slab || backend_slabs_ == most_from_backend) return nullptr;
    std::byte* const base = backend_.map_slab(bytes);
    if (base == nullptr) return nullptr;
    const std::scoped_lock guard{lock_};
    slabs.add({pooled | backend_slabs_++ * 2 * largest_slab, bytes, base,
               in_shm ? get_shm_huge_pages() : huge_pages::by_advice});
    return &slabs.all().back();
  }

  /// The start of a new sparse slab, which nobody has mapped yet. Throws memory_error.
  [[nodiscard, gnu::cold]] address make_sparse(std::size_t bytes) const {
    if (in_shm && files_.empty())
      raise<memory_error>({"the processes of this node cannot open one file in /dev/shm; mount it for all of them"});
    const std::scoped_lock guard{state_->lock};
    for (std::size_t file = 0; file < std::max<std::size_t>(files_.size(), 1); ++file) {
      const std::size_t start = round_up(state_->file_sizes[file], get_slab_alignment(bytes));
      if (start + bytes >= file_spacing || (in_shm && !resize(files_[file], start + bytes))) continue;
      state_->file_sizes[file] = start + bytes + 1;
      return pooled | sparse | (file * file_spacing + start);
    }
    cannot_map(state_->file_sizes[0] + bytes, in_shm);
  }

  /// Maps a sparse slab, unless this process has it. Throws memory_error.
  [[gnu::cold]] const slab& map_sparse(address start, std::size_t bytes) {
    const std::scoped_lock guard{lock_};
    if (const slab* known = slabs.around(start)) return *known;
    if (mappings_.size() == slab_table::capacity - most_from_backend) cannot_map(bytes, false);
    mapping made = in_shm ? map_file(file_of(start), {offset_of(start), offset_of(start) + bytes}, get_shm_huge_pages())
                          : map_private_slab(bytes, false);
    if (!made) cannot_map(bytes, in_shm);
    advise({made.get(), bytes}, MADV_DONTDUMP);  // a core dump would give every page of it memory
    const huge_pages huge = made.get_deleter().huge;
    slabs.add({start, bytes, mappings_.emplace_back(std::move(made)).get(), huge});
    return slabs.all().back();
  }

  /// Gives whole pages back to the system, whether this process has mapped them or not.
  void release(interval pages) const {
    if (pages.empty()) return;
    if (std::byte* const start = slabs.resolve(pages.begin)) {
      release_pages({start, pages.size()});
    } else {
      ::fallocate(file_of(pages.begin).descriptor(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
                  static_cast<off_t>(offset_of(pages.begin)), static_cast<off_t>(pages.size()));
    }
    if (in_shm) releases_.append(pages);
  }

  /// Must precede any use of newly committed pages by this process's transports; see `release_log`.
  void invalidate_registrations() const { releases_.invalidate_registrations(slabs); }

  const bool in_shm;  ///< Whether the node has other processes.
  slab_table slabs;

 private:
  static constexpr address sparse = address{1} << 56U;
  static constexpr std::size_t file_spacing = sparse / host::most_files;
  static constexpr std::size_t most_from_backend = sparse / (2 * largest_slab);

  [[nodiscard]] const open_file& file_of(address at) const { return files_[at % sparse / file_spacing]; }
  static std::size_t offset_of(address at) { return at % file_spacing; }

  host& backend_;
  const std::vector<open_file> files_;
  shared_state* state_ = nullptr;
  release_log releases_;
  spin_lock lock_;
  std::size_t backend_slabs_ = 0;
  std::vector<mapping> mappings_;
};

}  // namespace shmwin::detail

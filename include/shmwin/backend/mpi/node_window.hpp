#pragma once

#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cinttypes>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <vector>

#include <shmwin/backend/mpi/calls.hpp>
#include <shmwin/detail/os/slab_mapping.hpp>

// Slabs that are MPI shared windows. Each function is collective over `node`, which must return its errors.
namespace shmwin::detail::mpi {

/// Where an address of a shared mapping lies in its file.
[[gnu::cold]] inline std::size_t offset_in_file(const std::byte* at) {
  const auto wanted = reinterpret_cast<std::uintptr_t>(at);
  std::size_t found = wanted;
  for_each_line("/proc/self/maps", [&](const char* line) {
    std::uintptr_t first = 0;
    std::uintptr_t last = 0;
    std::size_t offset = 0;
    // NOLINTNEXTLINE(bugprone-unchecked-string-to-number-conversion): the kernel writes these numbers
    if (std::sscanf(line, "%" SCNxPTR "-%" SCNxPTR " %*s %zx", &first, &last, &offset) == 3 && first <= wanted &&
        wanted < last)
      found = offset + (wanted - first);
  });
  return found;
}

/// Whether the middle page of the shared mapping `slab` is in memory.
inline bool is_resident(byte_span slab) {
  unsigned char flags = 0;
  return ::mincore(&slab[round_down(slab.size() / 2, page_size())], page_size(), &flags) == 0 && flags % 2 != 0;
}

/// Maps `bytes` at `base` a second time. Null if they are no shared mapping.
inline mapping map_alias(std::byte* base, std::size_t bytes) {
  return map_slab_by(bytes, get_shm_huge_pages(), [&](std::byte* start) {
    // UCX before 1.15 replaces the C library's `mremap` by a function that drops the last argument.
    return ::syscall(SYS_mremap, base, 0L, bytes, long{MREMAP_MAYMOVE | MREMAP_FIXED}, start) ==
           reinterpret_cast<long>(start);
  });
}

/// Makes an MPI window of `bytes` that reads as zeros, and adds it to `windows`. Returns a second mapping of it, which
/// stays readable for objects that outlive MPI.
///
/// Returns null in all processes, and keeps no window, if one cannot map it or MPI has committed it. An MPI that
/// registers a whole window with its fabric pins all pages on the first process's NUMA node. They could be neither
/// placed nor released, and the unused part of a slab would take memory too.
inline mapping map_window(MPI_Comm node, std::size_t bytes, std::vector<MPI_Win>& windows) {
  // The first process allocates all of it. The size is no multiple of a page, since MPICH 4 would then spend half a
  // second per GiB looking for an address that suits all processes.
  const bool is_first = rank_in(node) == 0;
  const std::size_t alignment = get_slab_alignment(bytes);
  auto size = static_cast<MPI_Aint>(is_first ? bytes + alignment + 64 : 0);
  std::byte* base = nullptr;
  MPI_Win window = MPI_WIN_NULL;
  const int code =
      SHMWIN_TRY_MPI(MPI_Win_allocate_shared, size, 1, MPI_INFO_NULL, node, static_cast<void*>(&base), &window);
  if (everywhere(node, code != MPI_SUCCESS)) return {};
  check(code, "MPI_Win_allocate_shared");
  windows.push_back(window);

  int unit = 0;
  SHMWIN_MPI(MPI_Win_shared_query, window, 0, &size, &unit, static_cast<void*>(&base));
  std::size_t padding = is_first ? -offset_in_file(base) % alignment : 0;
  broadcast(node, padding, 0);
  mapping slab = map_alias(base + padding, bytes);
  // MPI does not promise zeros, so the few pages that it may have written are released.
  const auto clear = [&] {
    return !is_resident({slab.get(), bytes}) && ::madvise(slab.get(), bytes, MADV_REMOVE) == 0;
  };
  if (everywhere(node, slab && (!is_first || clear()))) return slab;
  windows.pop_back();
  SHMWIN_MPI(MPI_Win_free, &window);
  return {};
}

}  // namespace shmwin::detail::mpi

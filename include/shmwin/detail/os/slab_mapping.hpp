#pragma once

#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <cstddef>
#include <cstdint>
#include <memory>

#include <shmwin/detail/base/function_ref.hpp>
#include <shmwin/detail/base/text.hpp>
#include <shmwin/detail/os/files.hpp>
#include <shmwin/detail/os/limits.hpp>
#include <shmwin/detail/os/pages.hpp>

// Address space for slabs, of which only what is committed costs memory. Each function returns null if there is none.
namespace shmwin::detail {

/// A slab of `bytes` begins at a multiple of this, in memory and in its file, since a huge page must do so in both.
inline std::size_t get_slab_alignment(std::size_t bytes) {
  return bytes >= huge_page_size() ? huge_page_size() : page_size();
}

struct unmapper {
  std::size_t bytes = 0;
  huge_pages huge = huge_pages::by_advice;  ///< How the mapping gets huge pages.
  void operator()(std::byte* base) const { ::munmap(base, bytes); }
};

using mapping = std::unique_ptr<std::byte, unmapper>;

/// Aligned addresses that can be neither read nor written. `bytes` are whole pages.
inline mapping reserve_addresses(std::size_t bytes) {
  const std::size_t alignment = get_slab_alignment(bytes);
  void* const found = ::mmap(nullptr, bytes + alignment, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (found == MAP_FAILED) return {};
  const std::size_t lead = -reinterpret_cast<std::uintptr_t>(found) % alignment;
  std::byte* const start = static_cast<std::byte*>(found) + lead;
  if (lead != 0) ::munmap(found, lead);
  ::munmap(start + bytes, alignment - lead);
  return {start, unmapper{bytes}};
}

inline bool has_addresses_for(std::size_t bytes) { return reserve_addresses(round_up(bytes, page_size())) != nullptr; }

/// `put(start)` puts memory at reserved addresses, and says whether it could.
inline mapping map_slab_by(std::size_t bytes, huge_pages how, function_ref<bool(std::byte*)> put) {
  mapping slab = reserve_addresses(round_up(bytes, page_size()));
  if (!slab || !put(slab.get())) return {};
  if (how == huge_pages::by_advice) ::madvise(slab.get(), bytes, MADV_NOHUGEPAGE);
  slab.get_deleter().huge = how;
  return slab;
}

/// A longer file would not be refused, but raise SIGXFSZ.
inline bool fits_a_file(std::size_t bytes) { return bytes <= soft_limit(RLIMIT_FSIZE); }

[[nodiscard]] inline bool resize(const open_file& file, std::size_t bytes) {
  return fits_a_file(bytes) && ::ftruncate(file.descriptor(), static_cast<off_t>(bytes)) == 0;
}

inline mapping map_file(const open_file& file, interval part, huge_pages how) {
  return map_slab_by(part.size(), how, [&](std::byte* start) {
    return ::mmap(start, part.size(), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED | MAP_NORESERVE, file.descriptor(),
                  static_cast<off_t>(part.begin)) != MAP_FAILED;
  });
}

/// For one process. Where all of a writable private mapping is charged at once, a file without a name takes its place,
/// which is charged by the page; except for the `first` slab, whose start is used without being committed.
inline mapping map_private_slab(std::size_t bytes, bool first) {
  if (first || !reservations_are_charged() || !fits_a_file(bytes)) {
    const auto open_up = [&](std::byte* start) { return ::mprotect(start, bytes, PROT_READ | PROT_WRITE) == 0; };
    if (mapping slab = map_slab_by(bytes, huge_pages::by_advice, open_up)) {
      *slab = {};  // the parts of a mapping that is split before its first page is touched cannot merge again
      return slab;
    }
    if (first) return {};
  }
  const open_file file{::memfd_create("shmwin", MFD_CLOEXEC)};
  return resize(file, bytes) ? map_file(file, {0, bytes}, get_memfd_huge_pages()) : mapping{};
}

/// How many addresses may be set aside for growth that perhaps never comes: a quarter of what one mapping can have, or
/// a sixteenth of `ulimit -v`.
[[gnu::cold]] inline std::size_t addresses_to_spare() {
  if (const std::size_t limit = soft_limit(RLIMIT_AS); limit != SIZE_MAX) return limit / 16;
  std::size_t bytes = std::size_t{1} << 46U;
  while (bytes != 0 && !has_addresses_for(bytes)) bytes /= 2;
  return bytes / 4;
}

/// Throws the memory_error for a slab that could not be had.
[[noreturn, gnu::cold]] inline void cannot_map(std::size_t bytes, bool in_shm) {
  if ((in_shm || reservations_are_charged()) && !fits_a_file(bytes)) {
    raise<memory_error>({"shared memory of ", byte_count(bytes), " is needed, but a file may have only ",
                         byte_count(soft_limit(RLIMIT_FSIZE)), "; raise ulimit -f or ask for less"});
  }
  raise<memory_error>({"no address space for ", byte_count(bytes), "; raise ulimit -v or ask for less"});
}

}  // namespace shmwin::detail

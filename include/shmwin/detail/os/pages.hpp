#pragma once

#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include <shmwin/detail/base/arithmetic.hpp>
#include <shmwin/detail/base/bytes.hpp>
#include <shmwin/detail/base/text.hpp>
#include <shmwin/detail/os/files.hpp>

namespace shmwin::detail {

inline std::size_t page_size() {
  static const auto size = static_cast<std::size_t>(::sysconf(_SC_PAGESIZE));
  return size;
}

inline std::size_t physical_memory() {
  static const std::size_t bytes = static_cast<std::size_t>(::sysconf(_SC_PHYS_PAGES)) * page_size();
  return bytes;
}

/// The whole pages that `bytes` touches.
inline byte_span pages_around(byte_span bytes) {
  const std::size_t lead = reinterpret_cast<std::uintptr_t>(bytes.data()) % page_size();
  return {bytes.data() - lead, round_up(lead + bytes.size(), page_size())};
}

/// Has the kernel add zero to a word of each page. That changes no data that others may be writing, and where a store
/// of our own would raise SIGBUS, it fails.
inline bool commit_by_touching(byte_span pages) {
  std::uint32_t nobody_waits = 0;
  for (std::size_t at = 0; at < pages.size(); at += page_size()) {
    if (::syscall(SYS_futex, &nobody_waits, FUTEX_WAKE_OP_PRIVATE, 0, 0L, &pages[at],
                  FUTEX_OP(FUTEX_OP_ADD, 0, FUTEX_OP_CMP_LT, 0)) < 0)
      return false;
  }
  return true;
}

/// A kernel without transparent huge pages does not state a size, and then only the rounding of commits depends on it.
inline std::size_t huge_page_size() {
  static const std::size_t bytes =
      number_after(read_file("/sys/kernel/mm/transparent_hugepage/hpage_pmd_size")).value_or(std::size_t{2} << 20U);
  return bytes;
}

/// The huge pages that lie wholly within `pages`.
inline byte_span huge_pages_within(byte_span pages) {
  const std::size_t huge = huge_page_size();
  const std::size_t lead = (huge - reinterpret_cast<std::uintptr_t>(pages.data()) % huge) % huge;
  return pages.size() < lead + huge ? byte_span{} : pages.subspan(lead, round_down(pages.size() - lead, huge));
}

inline void advise(byte_span pages, int advice) {
  if (!pages.empty()) ::madvise(pages.data(), pages.size(), advice);
}

/// False if the system has no more.
[[nodiscard]] inline bool populate(byte_span pages) {
  constexpr int populate_write = 23;  // MADV_POPULATE_WRITE: Linux 5.14, and not in older headers
  // In pieces, since each call holds a lock that other threads need for their advice.
  constexpr std::size_t piece = std::size_t{4} << 20U;
  bool ok = true;
  for (std::size_t at = 0; ok && at < pages.size(); at += piece) {
    const byte_span some = pages.subspan(at, std::min(piece, pages.size() - at));
    ok = ::madvise(some.data(), some.size(), populate_write) == 0 || (errno == EINVAL && commit_by_touching(some));
  }
  return ok;
}

/// How a mapping comes by huge pages, which are committed, mapped and released several times as fast as small ones.
enum class huge_pages : std::uint8_t {
  by_advice,    ///< It refuses them but while it is committed, or one byte touched might take a whole one.
  by_collapse,  ///< The system grants none unless it is told to replace small ones.
};

/// The method for a file of `memfd_create`. `shmem_enabled` governs the kernel's internal mount, where those lie.
[[gnu::cold]] inline huge_pages get_memfd_huge_pages() {
  const std::string setting = read_file("/sys/kernel/mm/transparent_hugepage/shmem_enabled");
  return contains(setting, "[never]") ? huge_pages::by_collapse : huge_pages::by_advice;
}

/// The method for a file in /dev/shm. That follows its mount option `huge=`, and `shmem_enabled` only if it is `force`.
inline huge_pages get_shm_huge_pages() {
  static const huge_pages method = [] {
    bool has_option = false;
    for_each_line("/proc/self/mounts", [&](std::string_view mount) {
      if (contains(mount, " /dev/shm ")) has_option = contains(mount, ",huge=");  // the last mount hides the others
    });
    const bool is_forced = contains(read_file("/sys/kernel/mm/transparent_hugepage/shmem_enabled"), "[force]");
    return has_option || is_forced ? huge_pages::by_advice : huge_pages::by_collapse;
  }();
  return method;
}

/// Gives whole huge pages their memory, as far as the kernel will.
inline void collapse(byte_span huge) {
  constexpr int advice = 25;  // MADV_COLLAPSE: Linux 6.1
  const std::size_t size = huge_page_size();
  constexpr std::size_t at_once = 16;  // each call interrupts all processors that have just taken pages
  for (std::size_t first = 0; first < huge.size(); first += at_once * size) {
    const byte_span some = huge.subspan(first, std::min(at_once * size, huge.size() - first));
    for (std::size_t at = 0; at < some.size(); at += size) {
      if (!populate(some.subspan(at, page_size()))) return;  // a range without any page is refused
    }
    if (::madvise(some.data(), some.size(), advice) != 0 && errno != EAGAIN) return;
  }
}

/// Backs `bytes` with pages near the caller. False if the system has none.
///
/// Advice is withdrawn afterwards, since it splits a mapping and a process may have only so many. The huge pages that
/// were granted stay.
[[nodiscard]] inline bool commit_pages(byte_span bytes, huge_pages how) {
  if (bytes.empty()) return true;
  const byte_span pages = pages_around(bytes);
  const byte_span huge = huge_pages_within(pages);
  how == huge_pages::by_advice ? advise(huge, MADV_HUGEPAGE) : collapse(huge);
  const bool ok = populate(pages);
  if (how == huge_pages::by_advice) advise(huge, MADV_NOHUGEPAGE);
  return ok;
}

/// The NUMA node whose pages the caller would get.
inline int numa_node() {
  unsigned node = 0;
  ::syscall(SYS_getcpu, nullptr, &node, nullptr);
  return static_cast<int>(node);
}

/// Gives whole pages back to the system. They stay mapped, and read as zeros. The first advice is for a file's pages,
/// and is refused for the process's own.
inline void release_pages(byte_span pages) {
  if (!pages.empty() && ::madvise(pages.data(), pages.size(), MADV_REMOVE) != 0) advise(pages, MADV_DONTNEED);
}

}  // namespace shmwin::detail

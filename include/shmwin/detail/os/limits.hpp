#pragma once

#include <sched.h>
#include <sys/resource.h>
#include <sys/statvfs.h>

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <optional>
#include <string>
#include <utility>

#include <shmwin/detail/base/arithmetic.hpp>
#include <shmwin/detail/base/text.hpp>
#include <shmwin/detail/os/files.hpp>

// What the system lets this process have: memory, room in /dev/shm, and processor time.
namespace shmwin::detail {

/// SIZE_MAX if there is none.
inline std::size_t soft_limit(decltype(RLIMIT_AS) resource) {
  rlimit limit{};
  return ::getrlimit(resource, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY ? SIZE_MAX : limit.rlim_cur;
}

[[gnu::cold]] inline bool overcommit_is_strict() {
  return read_file("/proc/sys/vm/overcommit_memory").starts_with('2');
}

/// Whether a writable private mapping counts against a limit even where it has no pages.
inline bool reservations_are_charged() { return soft_limit(RLIMIT_DATA) != SIZE_MAX || overcommit_is_strict(); }

/// This process's cgroup under one controller, and then each one above it.
class cgroup {
 public:
  [[gnu::cold]] explicit cgroup(const char* controller) : controller_(controller) {
    const std::string lines = text({"\n", read_file("/proc/self/cgroup")});
    std::size_t at = lines.find(text({":", controller, ":"}));
    if (at == std::string::npos) at = lines.find(text({":", controller, ","}));
    is_version_2 = at == std::string::npos;
    at = lines.find(":/", is_version_2 ? lines.find("\n0::") : at);
    exists = at != std::string::npos;
    if (exists) path_.assign(lines, at + 1, lines.find('\n', at) - at - 1);
  }

  void go_up() {
    exists = path_.size() > 1;
    if (exists) path_.resize(path_.rfind('/'));
  }

  [[nodiscard, gnu::cold]] std::string read(const char* file) const {
    return read_file(
        text({"/sys/fs/cgroup/", is_version_2 ? "" : controller_, path_, "/", controller_, ".", file}).c_str());
  }

  bool exists;
  bool is_version_2;

 private:
  const char* controller_;
  std::string path_;
};

/// How many more bytes can be had, what sets that bound, and what a user can do about it.
struct headroom {
  std::size_t bytes = SIZE_MAX;
  const char* where = "";
  const char* remedy = "";

  void lower_to(const headroom& other) {
    if (other.bytes < bytes) *this = other;
  }
};

inline headroom shm_headroom() {
  struct statvfs shm{};
  if (::statvfs("/dev/shm", &shm) != 0 || shm.f_blocks == 0) return {};
  return {shm.f_bavail * shm.f_frsize, "in /dev/shm",
          "enlarge /dev/shm (docker run --shm-size, or mount -o remount,size=) or ask for less"};
}

/// What is free or can be freed on the NUMA nodes that the cpuset allows. Nothing if it allows all.
[[gnu::cold]] inline std::optional<std::size_t> free_in_cpuset() {
  const std::string all = read_file("/sys/devices/system/node/has_memory");
  if (all.find_first_of(",-") == std::string::npos) return {};
  const std::string status = read_file("/proc/self/status");
  const std::size_t at = status.find_first_of("0123456789", status.find("Mems_allowed_list:"));
  if (at == std::string::npos || status.compare(at, all.size(), all) == 0) return {};
  std::size_t kibibytes = 0;
  for (const char* list = &status[at - 1]; list == &status[at - 1] || *list == ',';) {  // such as "0-1,4"
    char* end = nullptr;
    const unsigned long first = std::strtoul(list + 1, &end, 10);
    const unsigned long last = *end == '-' ? std::strtoul(end + 1, &end, 10) : first;
    for (unsigned long node = first; node <= last; ++node) {
      const std::string memory = read_file(text({"/sys/devices/system/node/node", node, "/meminfo"}).c_str());
      for (const char* key : {"MemFree:", " Active(file):", "Inactive(file):", "SReclaimable:"})
        kibibytes += number_after(memory, key).value_or(0);
    }
    list = end;
  }
  return kibibytes * 1024;
}

/// Past these bounds the kernel does not refuse pages but kills a process, so they are read beforehand.
[[gnu::cold]] inline headroom memory_headroom(bool in_shm) {
  constexpr std::size_t margin = std::size_t{8} << 20U;  // for page tables, and for the error's own way out
  const auto less_margin = [](std::size_t bytes) { return bytes > margin ? bytes - margin : 0; };
  headroom room = in_shm ? shm_headroom() : headroom{};
  const std::string memory = read_file("/proc/meminfo");
  if (const auto available = number_after(memory, "MemAvailable:")) {
    const std::size_t kibibytes = *available + number_after(memory, "SwapFree:").value_or(0);
    room.lower_to({less_margin(kibibytes * 1024), "on this machine", "use more nodes or ask for less"});
  }
  if (const auto limit = number_after(memory, "CommitLimit:"); limit && overcommit_is_strict()) {
    const std::size_t committed = number_after(memory, "Committed_AS:").value_or(0);
    room.lower_to({less_margin((*limit > committed ? *limit - committed : 0) * 1024), "under strict overcommit",
                   "raise vm.overcommit_ratio or ask for less"});
  }
  if (const auto bytes = free_in_cpuset()) {
    room.lower_to({less_margin(*bytes + number_after(memory, "SwapFree:").value_or(0) * 1024),
                   "on the NUMA nodes of cpuset.mems", "give the job more of them or ask for less"});
  }
  for (cgroup g{"memory"}; g.exists; g.go_up()) {
    const bool unified = g.is_version_2;
    const auto limit = number_after(g.read(unified ? "max" : "limit_in_bytes"));
    if (!limit || *limit > SIZE_MAX / 4) continue;
    const std::string stat = g.read("stat");
    const std::size_t cache = number_after(stat, unified ? "\ninactive_file" : "\ntotal_inactive_file").value_or(0) +
                              number_after(stat, unified ? "\nactive_file" : "\ntotal_active_file").value_or(0) +
                              number_after(stat, "\nslab_reclaimable").value_or(0);
    const std::size_t used = number_after(g.read(unified ? "current" : "usage_in_bytes")).value_or(0);
    room.lower_to({less_margin(*limit + cache > used ? *limit + cache - used : 0), "under the cgroup's memory limit",
                   "raise the job's or container's memory limit or ask for less"});
  }
  return room;
}

/// How many processors' worth of time the cgroup grants, rounded up.
[[gnu::cold]] inline std::size_t cpu_quota() {
  std::size_t cpus = CPU_SETSIZE;
  for (cgroup g{"cpu"}; g.exists; g.go_up()) {
    const std::string first = g.read(g.is_version_2 ? "max" : "cfs_quota_us");
    const auto quota = number_after(first);
    const auto period = g.is_version_2 ? number_after(first, " ") : number_after(g.read("cfs_period_us"));
    if (quota && period && *period > 0 && divide_up(*quota, *period) < cpus) cpus = divide_up(*quota, *period);
  }
  return cpus;
}

/// Whether `ranks` ranks must take turns on `cpus`.
inline bool outnumber(std::size_t ranks, const cpu_set_t& cpus) {
  return std::cmp_greater(ranks, CPU_COUNT(&cpus)) || ranks > cpu_quota();
}

}  // namespace shmwin::detail

// Replaces what the library gets from the system, so that tests can make it fail. The linker sends the calls here.
#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <new>

#include "harness.hpp"

kernel_copy_control kernel_copies;
thread_local long allocations_until_failure = 0;
thread_local long commits_until_failure = 0;
thread_local long advice_given = 0;
thread_local bool sleeps_until_woken = false;
std::atomic<bool> getrandom_is_denied{false};
std::atomic<void (*)(const void*, std::size_t)> discard_hook{nullptr};

namespace {

bool is_due(long& countdown) {
  if (countdown == 0) return false;
  return --countdown == 0;
}

int refuse_with(int code) {
  errno = code;
  return -1;
}

ssize_t copy_unless_denied(long call, pid_t process, const iovec* local, unsigned long locals, const iovec* remote,
                           unsigned long remotes, unsigned long flags) {
  ++kernel_copies.attempts;
  return kernel_copies.denied ? refuse_with(EPERM) : syscall(call, process, local, locals, remote, remotes, flags);
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming, bugprone-reserved-identifier)
extern "C" {

ssize_t __wrap_process_vm_readv(pid_t p, const iovec* l, unsigned long ls, const iovec* r, unsigned long rs,
                                unsigned long f) {
  return copy_unless_denied(SYS_process_vm_readv, p, l, ls, r, rs, f);
}

ssize_t __wrap_process_vm_writev(pid_t p, const iovec* l, unsigned long ls, const iovec* r, unsigned long rs,
                                 unsigned long f) {
  return copy_unless_denied(SYS_process_vm_writev, p, l, ls, r, rs, f);
}

int __real_madvise(void* start, std::size_t bytes, int advice);
int __wrap_madvise(void* start, std::size_t bytes, int advice) {
  constexpr int populate_write = 23;
  constexpr int collapse = 25;
  ++advice_given;
  if (const auto hook = discard_hook.load(); hook != nullptr && (advice == MADV_DONTNEED || advice == MADV_REMOVE))
    hook(start, bytes);
  static const bool old_kernel = std::getenv("TEST_OLD_KERNEL") != nullptr;
  if ((advice == populate_write || advice == collapse) && old_kernel) return refuse_with(EINVAL);
  if (advice == populate_write && is_due(commits_until_failure)) return refuse_with(EFAULT);
  return __real_madvise(start, bytes, advice);
}

ssize_t __real_getrandom(void* buffer, std::size_t bytes, unsigned flags);
ssize_t __wrap_getrandom(void* buffer, std::size_t bytes, unsigned flags) {
  return getrandom_is_denied ? refuse_with(EPERM) : __real_getrandom(buffer, bytes, flags);
}

long __real_syscall(long number, ...);
long __wrap_syscall(long number, long a, long b, long c, long d, long e, long f) {
  if (number != SYS_futex || static_cast<int>(b) != FUTEX_WAIT || !sleeps_until_woken)
    return __real_syscall(number, a, b, c, d, e, f);
  const timespec long_time{10, 0};
  const long result = __real_syscall(number, a, b, c, &long_time, e, f);
  sleeps_until_woken = result != 0;
  return result;
}

// These are `operator new` and `operator new[]`. Wrapping them leaves a sanitizer's own in place.
void* __real__Znwm(std::size_t bytes);
void* __real__Znam(std::size_t bytes);
void* __wrap__Znwm(std::size_t bytes) {
  if (is_due(allocations_until_failure)) throw std::bad_alloc{};
  return __real__Znwm(bytes);
}
void* __wrap__Znam(std::size_t bytes) {
  if (is_due(allocations_until_failure)) throw std::bad_alloc{};
  return __real__Znam(bytes);
}
}
// NOLINTEND(readability-identifier-naming, bugprone-reserved-identifier)

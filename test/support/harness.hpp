#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <source_location>
#include <string>
#include <string_view>
#include <vector>

#include <shmwin/detail/comm/endpoint.hpp>
#include <shmwin/shmwin.hpp>
#ifdef WITH_MPI
#include "any_backend.hpp"
#endif

#include "catch.hpp"

// A test is written once, as a body for every rank, and the environment says where it runs:
//   TEST_BACKEND  threads, mpi or hybrid
//   TEST_THREADS  the number of ranks in each process, such as 1,3
//   TEST_NODES    the node of each process, such as 0,1,0,1; MPI is made to report these
//   TEST_OLD_KERNEL  if set, the kernel has no MADV_POPULATE_WRITE or MADV_COLLAPSE
//   TEST_SMALL_PAGES  if set, it grants no huge pages
//   TEST_BLIND_MPI  if set, MPI reports every process as a node of its own
// Tests tagged [fails] make the ranks fail, which on several nodes ends the job, so they run on one node only.
// Those tagged [peers] need two ranks, and those tagged [processes] two processes.
// Those tagged [wide] also run on many threads, and those tagged [mpi] only on that backend.
namespace sw = shmwin;

#ifdef WITH_MPI
using backend = any_backend;
#else
using backend = sw::backend::thread;
#endif
using comm = sw::comm<backend>;

template <class T, class Growth = sw::growth::fixed>
using window = sw::window<T, backend, Growth>;

/// The layout that the environment asks for.
struct layout {
  std::string backend_name;
  std::vector<int> process_of;  // each rank
  std::vector<int> node_of;
  int process = 0;  // this one
  int threads = 0;  // in it

  [[nodiscard]] int ranks() const { return static_cast<int>(node_of.size()); }
  [[nodiscard]] bool is_here(int rank) const { return process_of[static_cast<std::size_t>(rank)] == process; }
};

/// What the core keeps for a communicator.
inline const sw::detail::comm_state& state_of(const comm& c) {
  return sw::detail::state_of(sw::detail::access::view_of(c));
}

const layout& asked();
backend asked_backend();

/// The seed of the random tests: TEST_SEED, or 1.
unsigned test_seed();

/// Runs `body` on every rank, after checking that the ranks and nodes are those asked for.
void on_ranks(const std::function<void(comm&)>& body, const sw::options& opts = {});

/// What `on_ranks` throws in this process, as "type: message", or "nothing".
std::string error_of(const std::function<void(comm&)>& body, const sw::options& opts = {});

/// The same for any action.
std::string thrown_by(const std::function<void()>& action);

/// Catch2's assertions are for one thread, so ranks use these, which throw.
#define EXPECT(...) expect(static_cast<bool>(__VA_ARGS__), #__VA_ARGS__)
#define EXPECT_THROWS(pattern, ...) expect_match(thrown_by([&] { static_cast<void>(__VA_ARGS__); }), pattern)
#define CHECK_MATCHES(text, pattern) CHECK_NOTHROW(expect_match(text, pattern))

void expect(bool holds, std::string_view what, std::source_location where = std::source_location::current());

/// `pattern` is a POSIX extended regular expression, and must match somewhere in `text`.
void expect_match(const std::string& text, const std::string& pattern,
                  std::source_location where = std::source_location::current());

/// Sets an environment variable for a scope in which no ranks start or end concurrently.
class scoped_variable {
 public:
  scoped_variable(const char* name, const char* value);
  scoped_variable(const scoped_variable&) = delete;
  scoped_variable& operator=(const scoped_variable&) = delete;
  ~scoped_variable();

 private:
  const char* name_;
  std::vector<std::string> before_;
};

/// What happens to the library's calls of `process_vm_readv` and `process_vm_writev`.
struct kernel_copy_control {
  std::atomic<bool> denied{false};
  std::atomic<long> attempts{0};
};
extern kernel_copy_control kernel_copies;

/// While set, this thread's next sleep in the library lasts 10 s unless it is woken. Being woken clears it.
extern thread_local bool sleeps_until_woken;

extern std::atomic<bool> getrandom_is_denied;

/// While set, MPI's new windows are full of ones.
extern std::atomic<bool> dirty_mpi_windows;

/// Keeps what the process writes to its standard error while this lives.
class captured_stderr {
 public:
  captured_stderr();
  captured_stderr(const captured_stderr&) = delete;
  captured_stderr& operator=(const captured_stderr&) = delete;
  ~captured_stderr();

  [[nodiscard]] std::string text() const;

 private:
  int original_;
  int file_;
};

/// If not 0, the thread's allocation, or commit of pages, with this number from now fails.
extern thread_local long allocations_until_failure;
extern thread_local long commits_until_failure;

/// If set, it is told of each range that the library discards by `madvise`, as the memory hooks of a transport are.
extern std::atomic<void (*)(const void* start, std::size_t bytes)> discard_hook;

/// How often this thread has called `madvise`.
extern thread_local long advice_given;

constexpr std::size_t mebibyte = std::size_t{1} << 20U;

/// `node_memory`, when no rank is making or destroying a window.
sw::memory_usage memory_of_node(comm& world);

constexpr std::size_t uz(int n) { return static_cast<std::size_t>(n); }

/// Element `i` of what `rank` contributes.
constexpr std::int64_t datum(int rank, std::size_t i) {
  return static_cast<std::int64_t>(sw::detail::mix(uz(rank) << 40U, i) % 1000003);
}

std::vector<std::int64_t> data_of(int rank, std::size_t count);

/// In 8-byte elements: both sides of every threshold at which an algorithm changes, short of streaming.
inline const std::vector<std::size_t> telling_lengths{0,   1,    3,    14,   15,   200,  512,
                                                      513, 2048, 2049, 4096, 4097, 9001, 70001};

/// Runs `check(in, out)` with buffers of these lengths in private memory, in a window, and in mixtures.
void on_all_buffer_kinds(comm& world, std::size_t in_length, std::size_t out_length,
                         const std::function<void(std::span<std::int64_t>, std::span<std::int64_t>)>& check);

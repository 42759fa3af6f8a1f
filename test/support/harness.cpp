#include "harness.hpp"

#include <regex.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <cstring>
#include <sstream>
#include <stdexcept>

#ifdef WITH_MPI
#include <shmwin/backend/mpi/runtime.hpp>
#endif

namespace {

std::string setting(const char* name, const char* otherwise) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : otherwise;
}

std::vector<int> list(const char* name, const char* otherwise) {
  std::istringstream words{setting(name, otherwise)};
  std::vector<int> numbers;
  for (std::string word; std::getline(words, word, ',');) numbers.push_back(std::stoi(word));
  return numbers;
}

layout read_layout() {
  if (std::getenv("TEST_SMALL_PAGES") != nullptr) prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
  layout l;
  l.backend_name = setting("TEST_BACKEND", "threads");
#ifdef WITH_MPI
  if (l.backend_name != "threads") {
    sw::detail::mpi::runtime::start(l.backend_name == "mpi" ? MPI_THREAD_SERIALIZED : MPI_THREAD_MULTIPLE);
    MPI_Comm_rank(MPI_COMM_WORLD, &l.process);
  }
#endif
  const std::vector<int> threads = list("TEST_THREADS", "3");
  const std::vector<int> nodes = list("TEST_NODES", "");
  for (std::size_t process = 0; process < threads.size(); ++process) {
    l.process_of.insert(l.process_of.end(), uz(threads[process]), static_cast<int>(process));
    l.node_of.insert(l.node_of.end(), uz(threads[process]), nodes.empty() ? 0 : nodes.at(process));
  }
  l.threads = threads.at(uz(l.process));
  return l;
}

void expect_asked_layout(const comm& world) {
  EXPECT(world.size() == asked().ranks());
  EXPECT(world.node_count() == std::ranges::max(asked().node_of) + 1);
  EXPECT(world.node().size() == std::ranges::count(asked().node_of, asked().node_of[uz(world.rank())]));
}

}  // namespace

std::atomic<bool> dirty_mpi_windows{false};

#ifdef WITH_MPI
/// Replaces MPI's own, through its profiling interface, to put several nodes on one machine.
extern "C" int MPI_Comm_split_type(MPI_Comm comm, int split_type, int key, MPI_Info info, MPI_Comm* newcomm) {
  const std::vector<int> nodes = list("TEST_NODES", "");
  if (std::getenv("TEST_BLIND_MPI") != nullptr) return PMPI_Comm_split(comm, asked().process, key, newcomm);
  if (nodes.empty()) return PMPI_Comm_split_type(comm, split_type, key, info, newcomm);
  return PMPI_Comm_split(comm, nodes.at(uz(asked().process)), key, newcomm);
}

extern "C" int MPI_Win_allocate_shared(MPI_Aint size, int disp_unit, MPI_Info info, MPI_Comm comm, void* baseptr,
                                       MPI_Win* win) {
  const int code = PMPI_Win_allocate_shared(size, disp_unit, info, comm, baseptr, win);
  if (code == MPI_SUCCESS && dirty_mpi_windows && size != 0)
    std::memset(*static_cast<void**>(baseptr), 0xff, static_cast<std::size_t>(size));
  return code;
}
#endif

const layout& asked() {
  static const layout l = read_layout();
  return l;
}

backend asked_backend() {
#ifdef WITH_MPI
  return {asked().backend_name, asked().threads};
#else
  return backend{asked().threads};
#endif
}

unsigned test_seed() { return static_cast<unsigned>(std::stoul(setting("TEST_SEED", "1"))); }

void on_ranks(const std::function<void(comm&)>& body, const sw::options& opts) {
  std::atomic<int> started{0};
  const auto checked = [&](comm& world) {
    expect_asked_layout(world);
    ++started;
    body(world);
  };
  sw::run(asked_backend(), checked, opts);
  CHECK(started == asked().threads);
}

std::string thrown_by(const std::function<void()>& action) {
  const auto named = [](const char* type, const std::exception& e) { return std::string{type} + ": " + e.what(); };
  try {
    action();
    return "nothing";
  } catch (const sw::usage_error& e) {
    return named("usage_error", e);
  } catch (const sw::memory_error& e) {
    return named("memory_error", e);
  } catch (const sw::mismatch_error& e) {
    return named("mismatch_error", e);
  } catch (const sw::timeout_error& e) {
    return named("timeout_error", e);
  } catch (const sw::peer_error& e) {
    return named("peer_error", e);
  } catch (const std::domain_error& e) {
    return named("domain_error", e);
  } catch (const std::exception& e) {
    return named("exception", e);
  }
}

std::string error_of(const std::function<void(comm&)>& body, const sw::options& opts) {
  return thrown_by([&] { on_ranks(body, opts); });
}

void expect(bool holds, std::string_view what, std::source_location where) {
  if (holds) return;
  throw std::logic_error{std::string{where.file_name()} + ":" + std::to_string(where.line()) + ": expected " +
                         std::string{what}};
}

void expect_match(const std::string& text, const std::string& pattern, std::source_location where) {
  regex_t compiled;
  expect(regcomp(&compiled, pattern.c_str(), REG_EXTENDED | REG_NOSUB) == 0, "a valid pattern", where);
  const bool found = regexec(&compiled, text.c_str(), 0, nullptr, 0) == 0;
  regfree(&compiled);
  expect(found, "/" + pattern + "/ in \"" + text + "\"", where);
}

scoped_variable::scoped_variable(const char* name, const char* value) : name_(name) {
  if (const char* old = std::getenv(name)) before_.emplace_back(old);
  setenv(name, value, 1);
}

scoped_variable::~scoped_variable() { before_.empty() ? unsetenv(name_) : setenv(name_, before_[0].c_str(), 1); }

captured_stderr::captured_stderr() : original_(dup(STDERR_FILENO)), file_(memfd_create("stderr", 0)) {
  dup2(file_, STDERR_FILENO);
}

captured_stderr::~captured_stderr() {
  dup2(original_, STDERR_FILENO);
  close(original_);
  close(file_);
}

std::string captured_stderr::text() const {
  std::string all(8192, '\0');
  all.resize(static_cast<std::size_t>(std::max<ssize_t>(pread(file_, all.data(), all.size(), 0), 0)));
  return all;
}

sw::memory_usage memory_of_node(comm& world) {
  sw::barrier(world.node());
  const sw::memory_usage now = sw::node_memory(world);
  sw::barrier(world.node());
  return now;
}

std::vector<std::int64_t> data_of(int rank, std::size_t count) {
  std::vector<std::int64_t> data(count);
  for (std::size_t i = 0; i < count; ++i) data[i] = datum(rank, i);
  return data;
}

void on_all_buffer_kinds(comm& world, std::size_t in_length, std::size_t out_length,
                         const std::function<void(std::span<std::int64_t>, std::span<std::int64_t>)>& check) {
  constexpr std::int64_t guard = -77;
  const std::size_t total = in_length + out_length + 3;
  window<std::int64_t> shared{world, total};
  std::vector<std::int64_t> own(total);
  const bool odd = world.rank() % 2 == 1;
  for (const auto& [in_shared, out_shared] : {std::pair{false, false}, {true, true}, {true, false}, {odd, !odd}}) {
    std::ranges::fill(own, guard);
    std::ranges::fill(shared.local(), guard);
    const std::span in = (in_shared ? shared.local() : own).subspan(1, in_length);
    const std::span out = (out_shared ? shared.local() : own).subspan(in_length + 2, out_length);
    std::ranges::copy(data_of(world.rank(), in_length), in.begin());
    check(in, out);
    for (const std::span all : {shared.local(), std::span{own}}) {
      EXPECT(all.front() == guard && all[in_length + 1] == guard && all.back() == guard);
    }
  }
}

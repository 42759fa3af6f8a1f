// Options, and the variables that stand in for them.
#include <chrono>

#include "harness.hpp"

using namespace std::chrono_literals;
using sw::detail::complete;

TEST_CASE("sizes are read as people type them") {
  const std::vector<std::pair<const char*, std::size_t>> sizes{
      {"4096", 4096},      {"2G", 2UL << 30U},     {"2 GiB", 2UL << 30U},  {"2g", 2UL << 30U}, {" 2gb\r\n", 2UL << 30U},
      {"64k", 64U << 10U}, {"1.5 MiB", 3U << 19U}, {"512Mi", 512U << 20U}, {"1T", 1UL << 40U}, {"", 0}};
  for (const auto& [typed, bytes] : sizes) {
    const scoped_variable limit{"SHMWIN_MEMORY_LIMIT", typed};
    CHECK(complete({}).memory_limit == bytes);
  }
}

TEST_CASE("times are read as people type them") {
  const std::vector<std::pair<const char*, std::chrono::milliseconds>> times{
      {"30", 30s}, {"0.5", 500ms}, {".25", 250ms}, {"10s", 10s}, {"200 ms", 200ms}, {"2min", 2min}, {"0.0001", 1ms}};
  for (const auto& [typed, time] : times) {
    const scoped_variable timeout{"SHMWIN_TIMEOUT", typed};
    CHECK(complete({}).timeout == time);
  }
}

TEST_CASE("a variable that cannot be read is named, with its value") {
  const std::vector<std::pair<const char*, const char*>> bad{
      {"SHMWIN_MEMORY_LIMIT", "lots"},         {"SHMWIN_MEMORY_LIMIT", "-1"},
      {"SHMWIN_MEMORY_LIMIT", "1,5G"},         {"SHMWIN_MEMORY_LIMIT", "2 apples"},
      {"SHMWIN_MEMORY_LIMIT", "99999999999T"}, {"SHMWIN_TIMEOUT", "1.2.3"},
      {"SHMWIN_PROCESSES_PER_NODE", "1.5"},    {"SHMWIN_SYNC", "round"},
      {"SHMWIN_TRUST_MPI_NODES", "maybe"},     {"SHMWIN_DEADLOCK_DELAY", "soon"}};
  static_cast<void>(asked());
  for (const auto& [name, typed] : bad) {
    const scoped_variable variable{name, typed};
    CHECK_MATCHES(error_of([](comm&) {}), std::string{"usage_error.*"} + name + "=\"" + typed + "\".*expected");
  }
}

TEST_CASE("a trace can be switched off") {
  for (const char* typed : {"0", "off", "OFF", " no ", "false", "", "off.json"}) {
    const scoped_variable trace{"SHMWIN_TRACE", typed};
    CHECK(complete({}).trace == (typed == std::string{"off.json"}));
  }
}

TEST_CASE("an option outranks its variable") {
  const scoped_variable timeout{"SHMWIN_TIMEOUT", "30"};
  CHECK(complete({.timeout = 1s}).timeout == 1s);
  CHECK_THROWS_AS(complete({.timeout = -1s}), sw::usage_error);
  CHECK_THROWS_AS(complete({.processes_per_node = -2}), sw::usage_error);
}

TEST_CASE("processes_per_node cuts the nodes") {
  std::atomic<int> checked{0};
  const auto body = [&](comm& world) {
    EXPECT(world.node_count() == asked().process_of.back() + 1);
    for (int rank = 0; rank < world.size(); ++rank) EXPECT(world.shares_memory(rank) == asked().is_here(rank));
    EXPECT(sw::allreduce(world, 1, sw::op::sum) == asked().ranks());
    ++checked;
  };
  sw::run(asked_backend(), body, {.processes_per_node = 1});
  CHECK(checked == asked().threads);
}

TEST_CASE("processes that disagree on an option all hear of it", "[processes]") {
  CHECK_MATCHES(error_of([](comm&) {}, {.memory_limit = asked().process == 1 ? 4096U : 0U}),
                "usage_error.*disagree on memory_limit.*process 0 has 0, and process 1 has 4096");
  const scoped_variable timeout{"SHMWIN_TIMEOUT", asked().process == 1 ? "soon" : "100"};
  CHECK_MATCHES(error_of([](comm&) {}), "usage_error.*SHMWIN_TIMEOUT=\"soon\"");
}

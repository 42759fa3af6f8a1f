// Observers, statistics and traces.
#include <algorithm>
#include <filesystem>
#include <fstream>
#include <sstream>

#include <shmwin/detail/observe/json.hpp>

#include "harness.hpp"

namespace {

/// Writes down one rank's events.
struct diary : sw::observer {
  void begin(const sw::event& e) override {
    EXPECT(std::string_view{e.site.file_name()}.ends_with("observers.cpp"));
    ++open;
  }
  void end(const sw::event& e) override {
    --open;
    names += e.name() + " ";
    last = e;
  }

  int open = 0;
  std::string names;
  sw::event last{};
};

}  // namespace

TEST_CASE("an observer is told of every call") {
  on_ranks([](comm& world) {
    diary d;
    EXPECT(world.observe(&d) == nullptr);
    {
      window<int, sw::growth::stable> w{world, 1, sw::growth::stable{9}};
      w.append({1, 2});
      EXPECT(d.last.bytes == 8 && d.last.rank == world.rank());
      w.push(world.rank(), 3);
      w.sync(), w.reserve(5), w.resize(2), w.shrink_to_fit();
      sw::alltoallv(world, std::vector<sw::parcel<int>>{}, w);
    }
    std::array<double, 3> x{};
    sw::broadcast(world, x, world.size() - 1);
    EXPECT(d.last.operation == sw::operation::broadcast && d.last.peer == world.size() - 1 && d.last.bytes == sizeof x);
    EXPECT_THROWS("usage_error", sw::gatherv(world, x, -1));
    sw::ibarrier(world.node()).wait();
    std::array requests{sw::isend(world, 1.0, world.rank(), 6)};
    sw::wait_all(requests);
    sw::recv(world, x, sw::any_source, sw::any_tag);
    EXPECT(d.last.peer == world.rank() && d.last.tag == 6 && d.last.bytes == 8);
    EXPECT(sw::replicate(world, x, 0).size() == 3 && !world.split(-1, 0));
    EXPECT(world.observe(nullptr) == &d);
    sw::barrier(world);
    EXPECT(d.open == 0);
    expect_match(d.names,
                 "^make_window append push sync reserve resize shrink_to_fit alltoallv destroy_window broadcast "
                 "gatherv ibarrier wait "
                 "isend wait recv replicate split destroy_window $");
  });
}

TEST_CASE("statistics show imbalance, and can be reset") {
  sw::statistics stats;
  const auto body = [&](comm& world) {
    sw::barrier(world);
    stats.reset(world.rank());
    for (int i = 0; i <= world.rank(); ++i) sw::send(world, 1.0, sw::no_rank);
    EXPECT(stats.of(world.rank(), sw::operation::send).calls == uz(world.rank()) + 1);
    const std::vector<sw::operation_summary> all = sw::summarise(world, stats);
    const double p = world.size();
    EXPECT(all.size() == 1 && all[0].name == "send" && all[0].seconds.min > 0);
    EXPECT(all[0].calls.min == 1 && all[0].calls.mean == (p + 1) / 2 && all[0].bytes.max == 8 * p);
    expect_match(sw::to_string(all), "\nsend +1 ");
  };
  on_ranks(body, {.observer = &stats});
  const auto first =
      static_cast<int>(std::ranges::find(asked().process_of, asked().process) - asked().process_of.begin());
  CHECK(stats.of(first, sw::operation::send).calls > 0);
  stats.reset();
  CHECK(stats.of(first, sw::operation::send).calls == 0);
}

TEST_CASE("a trace is written as it grows, and is whole at any time") {
  const std::filesystem::path path =
      std::filesystem::temp_directory_path() / ("shmwin-" + std::to_string(getpid()) + ".json");
  const auto contents = [&] { return (std::ostringstream{} << std::ifstream{path}.rdbuf()).str(); };
  {
    sw::tracer trace{path};
    on_ranks(
        [](comm& world) {
          for (int i = 0; i < 2100; ++i) sw::send(world, i, sw::no_rank);
        },
        {.observer = &trace});
    CHECK(std::ranges::count(contents(), '\n') == 2 + asked().threads * (1 + 4096));
    CHECK(contents().ends_with("}}\n]\n"));
  }
  CHECK(std::ranges::count(contents(), '\n') == 2 + asked().threads * (1 + 4200));
  std::filesystem::remove(path);

  const scoped_variable nowhere{"SHMWIN_TRACE", "/no/such/folder/trace.json"};
  CHECK_MATCHES(error_of([](comm&) {}), "usage_error.*/no/such/folder/trace.json.*No such file");
}

TEST_CASE("a file's name stays text in a trace") {
  using sw::detail::json_escaped;
  CHECK(json_escaped("a\"b\\c\n") == "a\\u0022b\\u005cc\\u000a");
  CHECK(json_escaped("caf\xc3\xa9 \xf0\x9f\x94\xa5") == "caf\xc3\xa9 \xf0\x9f\x94\xa5");
  CHECK(json_escaped("\xe9.\xff\xc0\x80\xed\xa0\x80") == "\\ufffd.\\ufffd\\ufffd\\ufffd");
}

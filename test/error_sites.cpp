// Every error names its call and line.
#include "harness.hpp"

#define EXPECT_NAMED(call, ...) \
  EXPECT_THROWS("_error: shmwin: " call "[ (].*at error_sites.cpp:" + std::to_string(__LINE__) + ":", __VA_ARGS__)

TEST_CASE("errors name their call and line") {
  const auto body = [](comm& world) {
    constexpr std::size_t many = 1000000;
    const int p = world.size();
    window<int> fixed{world, 1};
    window<int, sw::growth::geometric> grown{world, 1};
    window<int, sw::growth::stable> stable{world, 1, sw::growth::stable{1}};
    std::vector<int> two(2);
    EXPECT_NAMED("make_window", sw::make_window<int>(world, many));
    EXPECT_NAMED("segment", fixed.segment(p));
    EXPECT_NAMED("offset", fixed.offset(-1));
    EXPECT_NAMED("repartition", fixed.repartition(2));
    EXPECT_NAMED("sync", window<int>{}.sync());
    EXPECT_NAMED("append", grown.append_to(p, 1));
    EXPECT_NAMED("reserve", grown.reserve(many));
    EXPECT_NAMED("resize", grown.resize(SIZE_MAX));
    EXPECT_NAMED("push", stable.push(world.rank(), 1));
    EXPECT_NAMED("replicate", sw::replicate(world, two, p));
    EXPECT_NAMED("node_of", world.node_of(p));
    EXPECT_NAMED("broadcast", sw::broadcast(world, two, p));
    EXPECT_NAMED("iallreduce", sw::iallreduce(world, 1, two, sw::op::sum));
    EXPECT_NAMED("isend", sw::isend(world, 1, p));
    EXPECT_NAMED("probe", sw::probe(world, p));
    EXPECT_NAMED("wait", sw::request<int>{}.wait());
  };
  on_ranks(body, {.memory_limit = 100000});
  EXPECT_NAMED("run", sw::run(sw::backend::thread{0}, [](auto&) {}));
}

#undef EXPECT_NAMED

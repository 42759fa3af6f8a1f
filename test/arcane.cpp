// The idioms of docs/from-arcane.md that no other test spells out.
#include <algorithm>
#include <compare>
#include <cstddef>
#include <vector>

#include "harness.hpp"

TEST_CASE("Arcane: elements of a run-time size, and ranks that sit a call out") {
  on_ranks([](comm& world) {
    constexpr std::size_t element_size = 12;
    window<std::byte, sw::growth::exact> w{world, 0};
    static_assert(sizeof(decltype(w)::value_type) == 1);
    const bool busy = world.node().rank() == 0;
    const std::vector element(element_size, std::byte{7});
    w.reserve(busy ? 5 * element_size : 0);
    busy ? w.append(element) : w.append({});
    w.resize(busy ? 3 * element_size : w.local().size(), sw::uninitialized);
    w.shrink_to_fit();
    EXPECT(w.capacity() == (busy ? 3 * element_size : 0));
    EXPECT(std::ranges::equal(w.segment(w.ranks().front()).first(element_size), element));
  });
}

TEST_CASE("Arcane: the least and the greatest of vectors are lexicographic") {
  struct real2 {
    double x, y;
    auto operator<=>(const real2&) const = default;
  };
  on_ranks([](comm& world) {
    const auto of = [](int rank) { return real2{static_cast<double>(rank % 2), -1.0 * rank}; };
    EXPECT(sw::allreduce(world, of(world.rank()), sw::op::min) == of((world.size() - 1) / 2 * 2));
    EXPECT(sw::allreduce(world, of(world.rank()), sw::op::max) == of(std::min(1, world.size() - 1)));
  });
}

TEST_CASE("Arcane: a split by a flag, and packed data with its default tag") {
  on_ranks([](comm& world) {
    const bool keep = world.rank() % 2 == 0;
    std::optional<comm> kept = world.split(keep ? 0 : -1, world.rank());
    EXPECT(kept.has_value() == keep);
    if (!kept) return;
    EXPECT(kept->rank() == world.rank() / 2 && kept->size() == (world.size() + 1) / 2);
    sw::send(*kept, std::vector(uz(kept->rank()) + 1, std::byte{3}), (kept->rank() + 1) % kept->size(), 100);
    const sw::message<std::byte> pack = sw::recv_message<std::byte>(*kept, sw::any_source, 100);
    EXPECT(pack.values == std::vector(uz(pack.source) + 1, std::byte{3}));
  });
}

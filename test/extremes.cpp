// The least and the greatest of floating-point values, as IEEE 754-2019 defines them.
#include <cmath>
#include <limits>

#include "harness.hpp"

namespace {

/// A seeded choice among the values that are hard to order. About one element in four has a NaN on some rank.
template <class T>
T awkward_value(int rank, std::size_t i, int ranks) {
  using limits = std::numeric_limits<T>;
  const std::array<T, 8> values{0, -T{0}, limits::denorm_min(), -limits::denorm_min(),
                                1, -1,    limits::infinity(),   -limits::infinity()};
  const std::size_t pick = uz(static_cast<int>(datum(rank, i + test_seed())));
  if (pick / 8 % (4 * uz(ranks)) == 0) return pick % 2 == 0 ? limits::quiet_NaN() : -limits::quiet_NaN();
  return values.at(pick % (i % 2 == 0 ? 2 : 8));
}

template <class T>
struct serial_extreme {
  T value;
  int rank;
};

/// Of element `i` on the ranks below `end`.
template <class T>
serial_extreme<T> extreme_below(int end, std::size_t i, int ranks, bool least) {
  serial_extreme<T> best{awkward_value<T>(0, i, ranks), 0};
  for (int rank = 1; rank < end && !std::isnan(best.value); ++rank) {
    const T x = awkward_value<T>(rank, i, ranks);
    const auto order = [](T v) { return std::pair{v, !std::signbit(v)}; };
    if (std::isnan(x) || (least ? order(x) < order(best.value) : order(best.value) < order(x))) best = {x, rank};
  }
  return best;
}

template <class T>
bool is_same_value(T a, T b) {
  return std::isnan(a) ? std::isnan(b) : a == b && std::signbit(a) == std::signbit(b);
}

template <class T>
void check_extremes(comm& world) {
  const int p = world.size();
  for (const std::size_t n : {1U, 7U, 100U, 9001U}) {
    std::vector<T> mine(n);
    for (std::size_t i = 0; i < n; ++i) mine[i] = awkward_value<T>(world.rank(), i, p);
    const std::vector<T> least = sw::allreduce(world, mine, sw::op::min);
    const std::vector<T> greatest = sw::allreduce(world, mine, sw::op::max);
    const std::vector<T> so_far = sw::inclusive_scan(world, mine, sw::op::min);
    const std::vector<sw::summary<T>> both = sw::min_max_sum(world, mine);
    for (std::size_t i = 0; i < n; ++i) {
      const serial_extreme<T> low = extreme_below<T>(p, i, p, true);
      const serial_extreme<T> high = extreme_below<T>(p, i, p, false);
      EXPECT(is_same_value(least[i], low.value) && is_same_value(greatest[i], high.value));
      EXPECT(is_same_value(so_far[i], extreme_below<T>(world.rank() + 1, i, p, true).value));
      EXPECT(is_same_value(both[i].min, low.value) && is_same_value(both[i].max, high.value));
      EXPECT(both[i].min_rank == low.rank && both[i].max_rank == high.rank);
    }
  }
}

}  // namespace

TEST_CASE("any NaN is the least and the greatest, and -0 is below +0") {
  on_ranks([](comm& world) {
    check_extremes<float>(world);
    check_extremes<double>(world);
    check_extremes<long double>(world);
  });
}

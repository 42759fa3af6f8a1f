// Element types, operations, and the bits of floating-point results.
#include <algorithm>
#include <array>
#include <bit>
#include <cfloat>
#include <cmath>
#include <complex>
#include <cstring>
#include <numeric>
#include <random>

#include "harness.hpp"

namespace {

struct vector3 {
  double x, y, z;
  auto operator<=>(const vector3&) const = default;
  friend vector3 operator+(const vector3& a, const vector3& b) { return {a.x + b.x, a.y + b.y, a.z + b.z}; }
};

struct matrix3 {
  std::array<std::uint64_t, 9> m;
  bool operator==(const matrix3&) const = default;
  friend matrix3 operator*(const matrix3& a, const matrix3& b) {
    matrix3 c{};
    for (std::size_t i = 0; i < 27; ++i) c.m[i / 3] += a.m[i / 9 * 3 + i % 3] * b.m[i % 3 * 3 + i / 3 % 3];
    return c;
  }
};

/// A sum with its rounding error.
struct compensated {
  double high, low;
  bool operator==(const compensated&) const = default;
  friend compensated operator+(const compensated& a, const compensated& b) {
    const double sum = a.high + b.high;
    const double from_b = sum - a.high;
    return {sum, a.low + b.low + (a.high - (sum - from_b)) + (b.high - from_b)};
  }
};

/// Checks an allreduce, and if `scans` a scan, against a fold in rank order.
template <bool Scans = false, class Make, class Op>
void check_fold(comm& world, Make make, Op op, std::size_t length = 70) {
  using T = decltype(make(0, 0));
  sw::detail::contiguous_vector<T> mine;
  sw::detail::contiguous_vector<T> result;
  mine.resize(length);
  result.resize(length);
  for (int i = 0; T& x : mine) x = make(world.rank(), i++);
  const auto is_fold_to = [&](int last) {
    for (int i = 0; const T& x : result) {
      T folded = make(0, i);
      for (int rank = 1; rank <= last; ++rank) folded = op(folded, make(rank, i));
      if (++i, !(x == folded)) return false;
    }
    return true;
  };
  sw::allreduce(world, mine, result, op);
  EXPECT(is_fold_to(world.size() - 1));
  if constexpr (Scans) {
    sw::inclusive_scan(world, mine, result, op);
    EXPECT(is_fold_to(world.rank()));
  }
}

template <class T>
T small_number(int rank, int i) {
  const int number = (rank * 5 + i) % 3 + i % 2;
  return static_cast<T>(number);
}

template <class... T>
void check_sums_and_maxima(comm& world) {
  (check_fold(world, small_number<T>, sw::op::sum), ...);
  (check_fold(world, [](int rank, int i) { return static_cast<T>(rank % 2 == i % 2 ? 100 : 200); }, sw::op::max), ...);
}

/// The terms are dealt to the ranks in turn.
template <class T>
T dealt_sum(comm& world, const std::vector<T>& terms) {
  std::vector<T> mine;
  for (std::size_t i = uz(world.rank()); i < terms.size(); i += uz(world.size())) mine.push_back(terms[i]);
  return sw::exact_sum(world, mine);
}

}  // namespace

static_assert(sw::op::min(2, 1) == 1 && sw::op::max(2, 1) == 2 && sw::op::product(3, -4) == -12 &&
              sw::op::sum(INT_MAX, 1) == INT_MIN);
static_assert(sw::op::bit_and(6, 3) == 2 && sw::op::bit_or(6, 3) == 7 && sw::op::bit_xor(6, 3) == 5);
static_assert(sw::op::logical_and(6, 1) == 1 && sw::op::logical_or(0, 0) == 0);

TEST_CASE("every arithmetic type, and every built-in operation") {
  on_ranks([](comm& world) {
    check_sums_and_maxima<char, signed char, unsigned char, wchar_t, char8_t, char16_t, char32_t, short, unsigned short,
                          int, unsigned, long, unsigned long, long long, unsigned long long, float, double,
                          long double>(world);
    const auto with = [&](auto... op) { (check_fold(world, small_number<int>, op), ...); };
    with(sw::op::product, sw::op::min, sw::op::bit_and, sw::op::bit_or, sw::op::bit_xor, sw::op::logical_and,
         sw::op::logical_or);
    const auto first_nonzero = [](const auto& a, const auto& b) {
      return a != 0 ? a : b;
    };  // it reads `b` only if it must
    check_fold(world, small_number<int>, first_nonzero);
    check_fold(world, small_number<double>, first_nonzero);
    check_fold(world, small_number<long>, sw::op::logical_or);
    check_fold(world, small_number<bool>, sw::op::logical_and);
  });
}

TEST_CASE("class types need no registering, and are combined in rank order") {
  on_ranks([](comm& world) {
    const auto vector = [](int r, int i) { return vector3{1.0 * (r % 2), 1.0 * i, -1.0 * r}; };
    const auto matrix = [](int r, int i) { return matrix3{{uz(r), 1, uz(i), 2, 0, uz(r + i), 1, 1, uz(r * r)}}; };
    check_fold(world, [](int r, int i) { return std::complex<double>(r % 3, i % 4); }, sw::op::product);
    check_fold(world, vector, sw::op::sum);
    check_fold(world, vector, sw::op::min);
    for (const std::size_t length : {1U, 3000U}) check_fold<true>(world, matrix, sw::op::product, length);
    const compensated total = sw::allreduce(world, compensated{world.rank() == 0 ? 1e17 : 1.0, 0}, sw::op::sum);
    EXPECT(total.high - 1e17 + total.low == world.size() - 1);
  });
}

TEST_CASE("elements may be larger than a slot, or aligned beyond a cache line") {
  struct huge {
    std::array<int, 10000> values;
    bool operator==(const huge&) const = default;
  };
  struct alignas(256) aligned {
    int value;
    bool operator==(const aligned&) const = default;
  };
  on_ranks([](comm& world) {
    const auto append_digit = [](huge a, const huge& b) { return a.values.back() += b.values.back(), a; };
    const auto make_huge = [](int r, int i) {
      huge h{{r}};
      return h.values.back() = r + i, h;
    };
    check_fold<true>(world, make_huge, append_digit, 3);
    const auto add = [](const aligned& a, const aligned& b) {
      EXPECT((reinterpret_cast<std::uintptr_t>(&a) | reinterpret_cast<std::uintptr_t>(&b)) % 256 == 0);
      return aligned{a.value + b.value};
    };
    for (const std::size_t length : {1U, 500U})
      check_fold<true>(world, [](int r, int i) { return aligned{r + i}; }, add, length);
  });
}

TEST_CASE("floating-point bits depend only on the ranks and their nodes", "[wide]") {
  // The documented tree: eight at a time from the left, within each node and then over the nodes.
  const auto fold = [](std::vector<double> terms) {
    for (std::vector<double> sums; terms.size() > 1; terms = std::exchange(sums, {})) {
      for (std::size_t i = 0; i < terms.size(); ++i)
        i % 8 == 0 ? sums.push_back(terms[i]) : void(sums.back() += terms[i]);
    }
    return terms.front();
  };
  const auto term = [](int rank) { return std::array{1e16, 1.0, -1e16, 1.0, 0.1, 3e-5, 7e15}[uz(rank % 7)]; };
  std::vector<std::vector<double>> by_node(uz(std::ranges::max(asked().node_of) + 1));
  for (int rank = 0; rank < asked().ranks(); ++rank) by_node[uz(asked().node_of[uz(rank)])].push_back(term(rank));
  std::vector<double> node_sums;
  std::ranges::transform(by_node, std::back_inserter(node_sums), fold);
  const double expected = fold(node_sums);

  for (const char* shape : {"flat", "tree"}) {
    const scoped_variable sync{"SHMWIN_SYNC", shape};
    on_ranks([&](comm& world) {
      const auto all_expected = [&](const auto& values) {
        return std::ranges::all_of(values, [&](double x) { return x == expected; });
      };
      for (const std::size_t blocks : {std::size_t{1}, 100000 / uz(world.size() * (1 + world.size() / 16))}) {
        window<double> shared{world, blocks * uz(world.size())};
        std::ranges::fill(shared.local(), term(world.rank()));
        const std::vector<double> own(shared.local().begin(), shared.local().end());
        for (const std::span<const double> in : {std::span<const double>{shared.local()}, std::span{own}}) {
          if (world.rank() % 3 == 1)
            std::this_thread::sleep_for(std::chrono::microseconds{datum(world.rank(), blocks) % 999});
          EXPECT(all_expected(sw::allreduce(world, in, sw::op::sum)) &&
                 all_expected(sw::iallreduce(world, in, sw::op::sum).wait()));
          EXPECT(all_expected(sw::reduce(world, in, sw::op::sum, world.size() - 1)) &&
                 all_expected(sw::reduce_scatter(world, in, sw::op::sum)));
        }
      }
      EXPECT(sw::allreduce(world, term(world.rank()), sw::op::sum) == expected);
      EXPECT(sw::min_max_sum(world, term(world.rank())).sum == expected);
    });
  }
}

TEST_CASE("min_max_sum says who has the extremes, and ties go to the lowest rank") {
  on_ranks([](comm& world) {
    const auto term = [](int rank) { return std::array{5, 6, 1, 7}[uz(rank % 4)]; };
    std::vector<int> all(uz(world.size()));
    for (int rank = 0; rank < world.size(); ++rank) all[uz(rank)] = term(rank);
    const auto low = std::ranges::min_element(all);
    const auto high = std::ranges::max_element(all);
    const sw::summary<int> expected{*low, *high, std::reduce(all.begin(), all.end()),
                                    static_cast<int>(low - all.begin()), static_cast<int>(high - all.begin())};
    EXPECT(sw::min_max_sum(world, term(world.rank())) == expected);
    EXPECT(sw::imin_max_sum(world, std::array{3, term(world.rank())}).wait() ==
           std::vector{sw::summary<int>{3, 3, 3 * world.size(), 0, 0}, expected});
  });
}

TEST_CASE("exact_sum rounds correctly, however the terms are spread") {
  on_ranks([](comm& world) {
    const auto sum = [&](const std::vector<double>& terms) { return dealt_sum(world, terms); };
    EXPECT(sum({1e308, 1e308, 1.0, -1e308, -1e308}) == 1.0);
    EXPECT(sum({1.0, 0x1p-53}) == 1.0 && sum({1.0, 0x1p-53, DBL_TRUE_MIN}) == 1.0 + 0x1p-52);
    EXPECT(sum({-1.0 - 0x1p-52, -0x1p-53}) == -1.0 - 0x1p-51 &&
           sum({DBL_MIN, -DBL_TRUE_MIN}) == DBL_MIN - DBL_TRUE_MIN);
    EXPECT(sum({DBL_MAX, 0x1p970}) == HUGE_VAL && sum({DBL_MAX, 0x1p969}) == DBL_MAX &&
           sum({1, -HUGE_VAL}) == -HUGE_VAL);
    EXPECT(std::isnan(sum({HUGE_VAL, -HUGE_VAL})) && std::isnan(sum({1, std::nan("")})));
    EXPECT(!std::signbit(sum({})) && !std::signbit(sum({-1, 1})) && std::signbit(sum({-0.0, -0.0})));
    EXPECT(dealt_sum<float>(world, {1.0F, 0x1p-24F, 0x1p-100F}) == 1.0F + 0x1p-23F);
    EXPECT(dealt_sum<long double>(world, {LDBL_MAX, 1.0L + LDBL_EPSILON, LDBL_TRUE_MIN, -LDBL_MAX, -1.0L}) ==
           LDBL_EPSILON);

    // Integers, whose sum is known, among terms of every size that cancel.
    std::mt19937_64 random{test_seed()};
    std::vector<double> terms;
    std::int64_t known = 0;
    for (int i = 0; i < 100000; ++i) {
      const auto whole = static_cast<std::int64_t>((std::uint64_t{1} << 45U) + (random() >> 19U));
      const auto noise = std::bit_cast<double>(random() % 0x7ff0000000000000U >> (i % 50 == 0 ? 12U : 0U));
      known += whole;
      terms.insert(terms.end(), {static_cast<double>(whole), noise, -noise, 0.0});
    }
    std::ranges::shuffle(terms, random);
    EXPECT(sum(terms) == static_cast<double>(known));
  });
}

#ifdef WITH_MPI
TEST_CASE("integer results equal MPI's own", "[mpi]") {
  on_ranks([](comm& world) {
    for (const int n : {1, 3000}) {
      const std::vector<std::int64_t> in = data_of(world.rank(), uz(n * world.size()));
      const std::span block = std::span{in}.first(uz(n));
      const auto by_mpi = [&](std::size_t length, auto call) {
        std::vector<std::int64_t> out(length);
        call(out.data());
        return out;
      };
      MPI_Comm all = MPI_COMM_WORLD;
      MPI_Datatype type = MPI_INT64_T;
      const std::size_t at_root = world.rank() == 0 ? 1 : 0;
#define SAME(ours, length, theirs) EXPECT((ours) == by_mpi(length, [&](std::int64_t* out) { theirs; }))
      SAME(sw::allreduce(world, block, sw::op::bit_xor), uz(n), MPI_Allreduce(in.data(), out, n, type, MPI_BXOR, all));
      SAME(sw::reduce(world, block, sw::op::min, 0), at_root * uz(n),
           MPI_Reduce(in.data(), out, n, type, MPI_MIN, 0, all));
      SAME(sw::inclusive_scan(world, block, sw::op::sum), uz(n), MPI_Scan(in.data(), out, n, type, MPI_SUM, all));
      SAME(sw::reduce_scatter(world, in, sw::op::max), uz(n),
           MPI_Reduce_scatter_block(in.data(), out, n, type, MPI_MAX, all));
      SAME(sw::allgather(world, block), in.size(), MPI_Allgather(in.data(), n, type, out, n, type, all));
      SAME(sw::gather(world, block, 0), at_root * in.size(), MPI_Gather(in.data(), n, type, out, n, type, 0, all));
      SAME(sw::scatter(world, in, 0), uz(n), MPI_Scatter(in.data(), n, type, out, n, type, 0, all));
      SAME(sw::alltoall(world, in), in.size(), MPI_Alltoall(in.data(), n, type, out, n, type, all));
#undef SAME
    }
  });
}
#endif

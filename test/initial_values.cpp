// Ranks that start an exclusive scan from different values are a mismatch, whatever the type.
#include <array>
#include <complex>
#include <cstring>
#include <new>
#include <optional>
#include <tuple>

#include "harness.hpp"

namespace {

struct padded_aggregate {
  char mark;
  double value;
};

class without_constexpr {
 public:
  explicit without_constexpr(int value) : value_(value) {}

 private:
  [[maybe_unused]] short mark_ = 1;
  [[maybe_unused]] double value_;
};

/// Scans from `make(number)`, which is constructed in bytes that differ between the ranks.
template <class Make>
void scan_from(comm& world, int number, Make make) {
  using type = decltype(make(0));
  alignas(type) std::array<unsigned char, sizeof(type)> storage{};
  std::memset(storage.data(), world.rank() + 1, storage.size());
  asm volatile("" : : "r"(storage.data()) : "memory");  // or the compiler drops the stores to the padding
  const type& initial = *new (storage.data()) type(make(number));
  std::vector<type> results(1, initial);
  sw::exclusive_scan(
      world, std::vector<type>(1, initial), results, [](const type& a, const type&) { return a; }, initial);
}

template <class Check>
void for_each_initial_type(Check check) {
  check([](int n) { return std::complex<double>(1, n); });
  check([](int n) { return static_cast<long double>(n); });
  check([](int n) { return std::array{1.0F, static_cast<float>(n)}; });
  check([](int n) { return std::pair{'x', 0.5 * n}; });
  check([](int n) { return padded_aggregate{'x', 0.5 * n}; });
  check([](int n) { return n == 0 ? std::optional<double>{} : 1.0; });
#ifndef __clang__
  check([](int n) { return without_constexpr{n}; });
#endif
}

}  // namespace

TEST_CASE("equal initial values match, whatever their padding holds") {
  for_each_initial_type(
      [](auto make) { CHECK(error_of([&](comm& world) { scan_from(world, 0, make); }) == "nothing"); });
}

TEST_CASE("different initial values are a mismatch", "[fails][peers]") {
  for_each_initial_type([](auto make) {
    CHECK_MATCHES(error_of([&](comm& world) { scan_from(world, world.rank() == 0 ? 1 : 0, make); }),
                  "^mismatch_error.*differs in its initial value");
  });
}

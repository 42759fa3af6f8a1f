// Built with -ffast-math, which lets the compiler assume finite values and makes the processor flush subnormals.
// So values here are given and compared by their bits.
#include <bit>
#include <cstdint>
#include <cstdio>
#include <vector>

#include <shmwin/shmwin.hpp>

#include "job.hpp"

namespace sw = shmwin;
using comm = sw::comm<sw::backend::thread>;

namespace {

constexpr std::uint64_t minus = std::uint64_t{1} << 63U;
constexpr std::uint64_t one = 0x3ff0000000000000;
constexpr std::uint64_t large = 0x7fe0000000000000;
constexpr std::uint64_t infinity = 0x7ff0000000000000;
constexpr std::uint64_t not_a_number = 0x7ff8000000000000;

double value_of(std::uint64_t bits) {
  const volatile std::uint64_t hidden = bits;
  return std::bit_cast<double>(std::uint64_t{hidden});
}

std::uint64_t bits_of(double value) {
  const volatile double hidden = value;
  return std::bit_cast<std::uint64_t>(double{hidden});
}

void check(comm& world, std::size_t length) {
  require(world.size() == 2);
  const auto terms = [&](std::uint64_t first, std::uint64_t second) {
    std::vector<double> mine(length);
    mine.front() = value_of(world.rank() == 0 ? first : second);
    return mine;
  };
  const auto sum = [&](std::uint64_t a, std::uint64_t b) { return bits_of(sw::exact_sum(world, terms(a, b))); };
  require(sum(one, not_a_number) == not_a_number && sum(infinity, minus | infinity) == not_a_number);
  require(sum(one, infinity) == infinity && sum(minus | large, minus | large) == (minus | infinity));
  require(sum(3, 4) == 7 && sum(one, minus | one) == 0);

  const auto first_of = [&](auto op, std::uint64_t a, std::uint64_t b) {
    return bits_of(sw::allreduce(world, terms(a, b), op).front());
  };
  require(first_of(sw::op::min, one, not_a_number) == not_a_number &&
          first_of(sw::op::max, not_a_number, one) == not_a_number);
  require(first_of(sw::op::min, 0, minus) == minus && first_of(sw::op::max, minus, 0) == 0);
}

}  // namespace

int main() try {
  sw::run(sw::backend::thread{2}, [](comm& world) { check(world, 1), check(world, 10000); });
} catch (const std::exception& e) {
  std::puts(e.what());
  return 1;
}

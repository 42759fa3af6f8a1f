#pragma once

#include <cstddef>
#include <functional>
#include <span>
#include <stdexcept>
#include <string>
#include <vector>

#include "race.hpp"

namespace bench {

using buffer = std::span<double>;

/// What a block of output must hold: the sum of the inputs of some ranks, from some element on.
struct origin {
  int first_rank;
  int last_rank;  // one past
  std::size_t offset = 0;
};

/// One side's input and output. As in a real code, the input is rewritten before each call and the output read after.
class operands {
 public:
  /// In a window of `world` if there is one. Lengths that are no power of two start off a cache line.
  operands(const position& me, comm* world, std::size_t block, std::size_t in_blocks, std::vector<origin> expected)
      : rank_(me.rank), block_(block), expected_(std::move(expected)) {
    const std::size_t skew = (block & (block - 1)) == 0 ? 0 : 1 + (block + me.args.seed) % 7;
    const std::size_t in_room = sw::detail::round_up(skew + in_blocks * block, 8);
    const std::size_t total = 8 + in_room + skew + expected_.size() * block;
    if (world != nullptr) {
      shared_ = {*world, total};
    } else {
      own_.resize(total);
    }
    buffer all = world != nullptr ? shared_.local() : own_;
    all = all.subspan((64 - reinterpret_cast<std::uintptr_t>(all.data()) % 64) % 64 / sizeof(double));
    in = all.subspan(skew, in_blocks * block);
    out = all.subspan(in_room + skew, expected_.size() * block);
  }

  /// `call` between a rewrite and a check. `result` is where the output is found, if not in `out`.
  entrant around(std::function<void()> call, std::function<std::span<const double>()> result = {}) {
    return {std::move(call), [this] { rewrite(); },
            [this, result = std::move(result)] { check(result ? result() : out); }};
  }

  buffer in;
  buffer out;
  bool writes_input = true;

 private:
  [[nodiscard]] double term(std::size_t i) const { return static_cast<int>(i % 1024) + version_; }

  void rewrite() {
    version_ = (version_ + 1) % 100;
    for (std::size_t i = 0; writes_input && i < in.size(); ++i) in[i] = term(i) + 2000 * rank_;
  }

  void check(std::span<const double> result) const {
    bool right = result.size() == out.size();
    for (std::size_t b = 0; right && b < expected_.size(); ++b) {
      const auto [first, last, offset] = expected_[b];
      const double base = 1000.0 * (first + last - 1) * (last - first);
      for (std::size_t i = 0; i < block_ && last > first; ++i)
        right &= result[b * block_ + i] == base + (last - first) * term(offset + i);
    }
    require(right);
  }

  int rank_;
  int version_ = 0;
  std::size_t block_;
  std::vector<origin> expected_;
  sw::window<double, any_backend, sw::growth::exact> shared_;
  std::vector<double> own_;
};

}  // namespace bench

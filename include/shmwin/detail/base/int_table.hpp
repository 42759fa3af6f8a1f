#pragma once

#include <cstdint>

#include <shmwin/detail/base/arithmetic.hpp>
#include <shmwin/detail/base/function_ref.hpp>
#include <shmwin/detail/base/small_vector.hpp>

namespace shmwin::detail {

/// A list of integers that takes no memory if it is regular, as the tables of a job's ranks mostly are: it rises in
/// equal steps, or in equal runs of equal steps.
class int_table {
 public:
  int_table() = default;

  /// Calls `value(i)` once for each index, in order.
  [[gnu::cold, gnu::noinline]] int_table(int count, function_ref<int(int)> value) {
    for (int i = 0; i < count; ++i) {
      const int next = value(i);
      if (!listed_.empty()) {
        listed_[index(i)] = next;
      } else if (i < 2) {
        (i == 0 ? first_ : step_) = next - first_;
      } else if (next != by_rule(i) && period_ > i) {
        period_ = i;
        stride_ = next - first_;
      } else if (next != by_rule(i)) {
        listed_.reset(index(count));
        for (int earlier = 0; earlier < i; ++earlier) listed_[index(earlier)] = static_cast<int>(by_rule(earlier));
        listed_[index(i)] = next;
      }
    }
  }

  int operator[](int i) const { return listed_.empty() ? static_cast<int>(by_rule(i)) : listed_[index(i)]; }

 private:
  [[nodiscard]] std::int64_t by_rule(int i) const {
    if (i < period_) return first_ + std::int64_t{i} * step_;
    return first_ + std::int64_t{i / period_} * stride_ + std::int64_t{i % period_} * step_;
  }

  int first_ = 0;
  int step_ = 0;
  int period_ = INT32_MAX;
  int stride_ = 0;
  small_vector<int> listed_;
};

}  // namespace shmwin::detail

#pragma once

#include <cstddef>
#include <type_traits>
#include <vector>

namespace shmwin::detail {

/// What `std::vector<bool>` would be if it held `bool`s.
class bool_array {
 public:
  void resize(std::size_t count) { values_.resize(count); }
  [[nodiscard]] std::size_t size() const { return values_.size(); }
  [[nodiscard]] bool* data() { return reinterpret_cast<bool*>(values_.data()); }
  [[nodiscard]] const bool* data() const { return reinterpret_cast<const bool*>(values_.data()); }
  [[nodiscard]] bool* begin() { return data(); }
  [[nodiscard]] bool* end() { return data() + size(); }
  [[nodiscard]] const bool* begin() const { return data(); }
  [[nodiscard]] const bool* end() const { return data() + size(); }

 private:
  struct boxed {
    bool value;
  };
  std::vector<boxed> values_;
};

template <class T>
using contiguous_vector = std::conditional_t<std::is_same_v<T, bool>, bool_array, std::vector<T>>;

}  // namespace shmwin::detail

#pragma once

#include <cstddef>
#include <cstring>
#include <type_traits>
#include <utility>

#include <shmwin/detail/base/heap_bytes.hpp>

namespace shmwin::detail {

/// A vector of plain values that allocates nothing for as many as a small node has ranks. It also compiles fast,
/// where each kind of `std::vector` adds a tenth of a second to the compilation of every program.
template <class T>
class small_vector {
  static_assert(std::is_trivially_copyable_v<T>);

 public:
  small_vector() {}  // NOLINT(modernize-use-equals-default): that would zero the values
  explicit small_vector(std::size_t count) { reset(count); }
  small_vector(std::size_t count, const T& value) : small_vector(count) {
    for (T& each : *this) each = value;
  }

  small_vector(const small_vector& other) { *this = other; }
  small_vector(small_vector&& other) noexcept { *this = std::move(other); }
  ~small_vector() = default;

  small_vector& operator=(const small_vector& other) {
    if (this == &other) return *this;
    reset(other.size_);
    for (std::size_t i = 0; i < size_; ++i) data_[i] = other.data_[i];
    return *this;
  }

  small_vector& operator=(small_vector&& other) noexcept {
    if (other.capacity_ == few || this == &other) {
      *this = std::as_const(other);
      return *this;
    }
    many_ = std::move(other.many_);
    data_ = std::exchange(other.data_, other.few_.values);
    capacity_ = std::exchange(other.capacity_, few);
    size_ = std::exchange(other.size_, 0);
    return *this;
  }

  /// Values that it did not have are unspecified.
  void reset(std::size_t count) {
    if (count > capacity_) [[unlikely]]
      grow(count);
    size_ = count;
  }

  void push_back(T value) {
    reset(size_ + 1);
    back() = value;
  }

  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] bool empty() const { return size_ == 0; }
  [[nodiscard]] T* data() { return data_; }
  [[nodiscard]] const T* data() const { return data_; }
  [[nodiscard]] T* begin() { return data_; }
  [[nodiscard]] T* end() { return data_ + size_; }
  [[nodiscard]] const T* begin() const { return data_; }
  [[nodiscard]] const T* end() const { return data_ + size_; }
  [[nodiscard]] T& back() { return data_[size_ - 1]; }
  T& operator[](std::size_t i) { return data_[i]; }
  const T& operator[](std::size_t i) const { return data_[i]; }

 private:
  static constexpr std::size_t few = 8;

  [[gnu::noinline]] void grow(std::size_t count) {
    const std::size_t capacity = count > 2 * capacity_ ? count : 2 * capacity_;
    heap_bytes larger{capacity * sizeof(T), alignof(T)};
    data_ = static_cast<T*>(std::memcpy(larger.data(), static_cast<const void*>(data_), size_ * sizeof(T)));
    many_ = std::move(larger);
    capacity_ = capacity;
  }

  union uninitialised {
    uninitialised() {}  // NOLINT(modernize-use-equals-default): that would zero it
    T values[few];      // NOLINT(modernize-avoid-c-arrays): a union's member is used before it is alive
  } few_;
  T* data_ = few_.values;
  std::size_t size_ = 0;
  std::size_t capacity_ = few;
  heap_bytes many_;
};

}  // namespace shmwin::detail

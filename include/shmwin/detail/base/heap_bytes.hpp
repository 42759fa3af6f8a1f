#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

namespace shmwin::detail {

/// Uninitialised bytes on the heap.
class heap_bytes {
 public:
  heap_bytes() = default;
  explicit heap_bytes(std::size_t bytes, std::size_t alignment = 1)
      : storage_(new std::byte[bytes + alignment - 1]),
        data_(storage_.get() + (alignment - reinterpret_cast<std::uintptr_t>(storage_.get()) % alignment) % alignment) {
  }

  [[nodiscard]] std::byte* data() const { return data_; }

 private:
  std::unique_ptr<std::byte[]> storage_;  // NOLINT(modernize-avoid-c-arrays): a vector would zero it
  std::byte* data_ = nullptr;
};

}  // namespace shmwin::detail

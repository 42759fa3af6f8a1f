#pragma once

#include <cstddef>

#include <shmwin/detail/base/array_shape.hpp>
#include <shmwin/detail/base/bytes.hpp>

namespace shmwin::detail {

/// The buffer of a send or a receive.
struct message_buffer {
  byte_span bytes;
  std::size_t element_size = 1;
  array_shape shape{};
};

}  // namespace shmwin::detail

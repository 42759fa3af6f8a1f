#pragma once

#include <memory>

#include <shmwin/detail/base/text.hpp>
#include <shmwin/errors.hpp>

namespace shmwin::detail {

/// The part of a rank's communicator that the front end reads. The core's `comm_state` derives from it.
struct comm_view {
  const int rank;
  const int rank_count;
};

/// Keeps the rank in its communicator. It is null in an empty `comm`, which every entry point checks.
using comm_ptr = std::shared_ptr<const comm_view>;

inline const comm_view& checked(const comm_view* view) {
  if (view == nullptr) [[unlikely]]
    raise<usage_error>({"the communicator is empty: it was default-constructed or moved from"});
  return *view;
}

}  // namespace shmwin::detail

#pragma once

#include <memory>

#include <shmwin/status.hpp>

namespace shmwin::detail {

/// A message that has been taken out of matching. Destroying this discards it.
struct claim {
  virtual ~claim() = default;
};

/// What a probe has found.
struct probe_result {
  envelope found;
  std::unique_ptr<claim> taken;  ///< Null unless it claims a message from some rank.
};

}  // namespace shmwin::detail

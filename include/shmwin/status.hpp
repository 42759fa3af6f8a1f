#pragma once

#include <cstddef>

namespace shmwin {

// These are far from -1, so that a neighbour's rank that falls off the end is an error and no wildcard.

/// In a receive or a probe, matches every source.
inline constexpr int any_source = -32001;

/// In a receive or a probe, matches every tag.
inline constexpr int any_tag = -32002;

/// As a source or a destination, makes a message call do nothing.
inline constexpr int no_rank = -32003;

/// What a receive got. For any other request it is empty.
struct status {
  int source = no_rank;    ///< The sender.
  int tag = any_tag;       ///< The sender's tag.
  std::size_t count = 0;   ///< In elements.
  bool cancelled = false;  ///< The receive was cancelled, and got nothing.

  /// Compares all members.
  bool operator==(const status&) const = default;
};

/// What is known of a message before it is received.
struct envelope {
  int source = no_rank;   ///< The sender.
  int tag = any_tag;      ///< The sender's tag.
  std::size_t bytes = 0;  ///< The length.

  /// Compares all members.
  bool operator==(const envelope&) const = default;
};

}  // namespace shmwin

#pragma once

#include <cstddef>
#include <cstdint>

#include <shmwin/detail/base/arithmetic.hpp>
#include <shmwin/detail/base/label.hpp>
#include <shmwin/detail/erased/collective_args.hpp>
#include <shmwin/operation.hpp>

namespace shmwin::detail {

/// Stands for the length of a call in which ranks may pass different ones.
inline constexpr std::size_t any_length = SIZE_MAX;

/// The arguments of a collective call on which all ranks must agree, apart from its element type and operation.
struct arguments {
  operation kind = operation::barrier;
  bool nonblocking = false;
  bool on_node = false;   ///< Made on `comm::node()`.
  bool refused = false;   ///< The rank found its own arguments bad, and only waits to hear whether all did.
  bool nested = false;    ///< Made from inside an observer or a fill of the same communicator.
  bool permuted = false;  ///< Its buffer has several dimensions, and is not row-major.
  int root = everyone;
  std::size_t length = any_length;
  std::uint64_t window = 0;  ///< Windows are numbered from 1 as they are made. A call on one has no length.

  /// All of the above in two words. The top 16 bits of the first are spare.
  static constexpr unsigned spare_shift = 48;
  [[nodiscard]] std::uint64_t amount() const { return window != 0 ? window : length; }
  [[nodiscard]] std::uint64_t shape() const {
    const unsigned flags = static_cast<unsigned>(kind) | (nonblocking ? 0x100U : 0) | (on_node ? 0x200U : 0) |
                           (refused ? 0x400U : 0) | (window != 0 ? 0x800U : 0) | (nested ? 0x1000U : 0) |
                           (permuted ? 0x2000U : 0);
    return std::uint64_t{flags} << 32U |
           static_cast<std::uint32_t>(root);  // g++ would load a shifted root too wide, and stall
  }

  static arguments from(std::uint64_t shape, std::uint64_t amount) {
    const auto has = [&](unsigned bit) { return (shape >> 32U & bit) != 0; };
    return {static_cast<operation>(shape >> 32U & 0xffU),
            has(0x100),
            has(0x200),
            has(0x400),
            has(0x1000),
            has(0x2000),
            static_cast<int>(shape),
            has(0x800) ? any_length : amount,
            has(0x800) ? amount : 0};
  }
};

struct footprint;

/// One call of a collective.
struct call : arguments {
  call(operation op, call_site where) : arguments{op}, site(where) {}

  const label* element = &no_label;
  const label* reduction = &no_label;  ///< Or a window's policy, or the form of a call that has several.
  std::uint64_t initial = 0;           ///< A hash of a scan's initial value, and of the order of a buffer's indices.
  call_site site;
  const footprint* in_windows = nullptr;  ///< Set if any of its buffers lies in a window.

  [[nodiscard]] std::uint64_t signature() const {
    return mix(element->hash, amount()) + 3 * mix(reduction->hash + initial, shape());
  }
};

}  // namespace shmwin::detail

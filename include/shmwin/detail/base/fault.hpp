#pragma once

#include <array>
#include <cstdint>
#include <exception>
#include <string_view>

#include <shmwin/detail/base/text.hpp>
#include <shmwin/errors.hpp>

namespace shmwin::detail {

enum class fault_kind : std::uint8_t { none, usage, memory, mismatch, timeout, peer, other };

/// An error in a form that can pass to another process.
struct fault {
  fault_kind kind;
  std::array<char, 1023> message;

  static fault of(fault_kind kind, std::string_view message) noexcept {
    fault f{kind, {}};
    store_text(f.message, without_prefix(message));
    return f;
  }

  /// The exception that is being handled.
  [[gnu::cold]] static fault current() noexcept {
    try {
      throw;
    } catch (const usage_error& e) {
      return of(fault_kind::usage, e.what());
    } catch (const memory_error& e) {
      return of(fault_kind::memory, e.what());
    } catch (const peer_error& e) {
      return of(fault_kind::peer, e.what());
    } catch (const std::exception& e) {
      return of(fault_kind::other, e.what());
    } catch (...) {
      return of(fault_kind::other, "an exception that is no std::exception");
    }
  }

  [[noreturn, gnu::cold]] void rethrow() const {
    switch (kind) {
      case fault_kind::usage: raise<usage_error>({message.data()});
      case fault_kind::memory: raise<memory_error>({message.data()});
      case fault_kind::mismatch: raise<mismatch_error>({message.data()});
      case fault_kind::timeout: raise<timeout_error>({message.data()});
      default: raise<peer_error>({message.data()});
    }
  }
};

}  // namespace shmwin::detail

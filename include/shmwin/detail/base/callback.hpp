#pragma once

#include <utility>

#include <shmwin/detail/base/text.hpp>
#include <shmwin/errors.hpp>

namespace shmwin::detail {

/// Which of the program's own functions this thread is running for the library, and so what a call from there may do.
struct callback_state {
  bool mid_call = false;         ///< An operation or a growth policy. Its caller is half done, so calls are refused.
  bool observing = false;        ///< An observer. Its calls are not observed, which would never end.
  const void* inside = nullptr;  ///< The endpoint of an observer or a fill. Calls on it match only others from there.
};

[[gnu::visibility("default")]] inline thread_local callback_state running_callback;

class callback_scope {
 public:
  explicit callback_scope(const callback_state& state) : before_(std::exchange(running_callback, state)) {}
  callback_scope(const callback_scope&) = delete;
  callback_scope& operator=(const callback_scope&) = delete;
  ~callback_scope() { running_callback = before_; }

 private:
  callback_state before_;
};

[[noreturn, gnu::cold, gnu::noinline]] inline void throw_mid_call() {
  raise<usage_error>({"a reduction's operation or a growth policy cannot call shmwin; make the call before or after"});
}

inline void require_between_calls() {
  if (running_callback.mid_call) [[unlikely]]
    throw_mid_call();
}

}  // namespace shmwin::detail

#pragma once

#include <coroutine>
#include <exception>
#include <utility>

#include <shmwin/detail/progress/waiter.hpp>

namespace shmwin::detail {

/// A `pollable` written as a coroutine, for algorithms of many steps. It can `co_await` any pollable, tasks included.
/// It starts at its first poll, and a poll throws what the coroutine throws. What a later poll of an awaited operand
/// throws goes straight to the poller, so a coroutine must not put a `try` around `co_await`.
class task {
  struct awaiter : std::suspend_always {
    awaiter(bool is_over) : over(is_over) {}
    [[nodiscard]] bool await_ready() const noexcept { return over; }

    bool over;
  };

 public:
  class promise_type {
   public:
    task get_return_object() { return task{std::coroutine_handle<promise_type>::from_promise(*this)}; }
    // NOLINTBEGIN(readability-convert-member-functions-to-static): nvcc 12.9 crashes if they are
    std::suspend_always initial_suspend() noexcept { return {}; }
    std::suspend_always final_suspend() noexcept { return {}; }
    void return_void() noexcept {}
    // NOLINTEND(readability-convert-member-functions-to-static)
    void unhandled_exception() noexcept { error_ = std::current_exception(); }

    /// The operand is a local or a temporary of the coroutine, and so lives until the `co_await` ends.
    template <pollable Poll>
    awaiter await_transform(Poll&& operand) {
      awaited_ = &operand;
      poll_ = [](void* erased) { return (*static_cast<std::remove_reference_t<Poll>*>(erased))(); };
      return {poll_(awaited_)};
    }

   private:
    friend task;
    bool (*poll_)(void*) = nullptr;
    void* awaited_ = nullptr;
    std::exception_ptr error_;
  };

  task() = default;
  task(task&& other) noexcept : coroutine_(std::exchange(other.coroutine_, {})) {}
  task& operator=(task&& other) noexcept {
    std::swap(coroutine_, other.coroutine_);
    return *this;
  }
  ~task() {
    if (coroutine_) coroutine_.destroy();
  }

  explicit operator bool() const { return static_cast<bool>(coroutine_); }

  bool operator()() {
    promise_type& promise = coroutine_.promise();
    if (promise.poll_ != nullptr && !promise.poll_(promise.awaited_)) return false;
    coroutine_.resume();
    if (promise.error_) std::rethrow_exception(promise.error_);
    return coroutine_.done();
  }

 private:
  explicit task(std::coroutine_handle<promise_type> coroutine) : coroutine_(coroutine) {}

  std::coroutine_handle<promise_type> coroutine_;
};

template <pollable Poll>
task as_task(Poll m) {
  co_await m;
}

}  // namespace shmwin::detail

#pragma once

#include <concepts>
#include <memory>
#include <type_traits>
#include <utility>

namespace shmwin::detail {

template <class Signature>
class function_ref;

/// Refers to a callable that it does not own, or to none.
template <class Result, class... Arguments>
class function_ref<Result(Arguments...)> {
 public:
  function_ref() = default;

  template <class Callable>
    requires(!std::same_as<std::remove_cvref_t<Callable>, function_ref>)
  function_ref(Callable&& callable)  // NOLINT(bugprone-forwarding-reference-overload): the constraint sees to that
      : callable_(const_cast<std::remove_cvref_t<Callable>*>(std::addressof(callable))),
        call_([](void* erased, Arguments... arguments) -> Result {
          return (*static_cast<std::remove_reference_t<Callable>*>(erased))(std::forward<Arguments>(arguments)...);
        }) {}

  explicit operator bool() const { return call_ != nullptr; }
  Result operator()(Arguments... arguments) const { return call_(callable_, std::forward<Arguments>(arguments)...); }

 private:
  void* callable_ = nullptr;
  Result (*call_)(void*, Arguments...) = nullptr;
};

}  // namespace shmwin::detail

#pragma once

#include <stdexcept>
#include <string>
#include <string_view>

#include <shmwin/detail/base/text.hpp>
#include <shmwin/errors.hpp>
#include <shmwin/operation.hpp>

// How an error comes to name its call and line. Each public call adds those in a handler, which costs nothing until
// something is thrown, so the code that finds an error need not know them.
namespace shmwin::detail {

inline std::string_view base_name(std::string_view path) { return path.substr(path.rfind('/') + 1); }

/// "heat.cpp:52"
[[gnu::cold]] inline std::string line_of(call_site site) {
  return text({base_name(site.file_name()), ":", site.line()});
}

/// For a handler of `error`. Rethrows it with the call and its line in front, unless it names that line already.
[[noreturn, gnu::cold, gnu::noinline]] inline void rethrow_from(std::string_view name, call_site site) {
  try {
    throw;
  } catch (error& e) {
    const std::string_view message = without_prefix(e.what());
    const std::string line = line_of(site);
    const std::size_t at = message.find(line);
    if (at == std::string_view::npos || message.find_first_of("0123456789", at + line.size()) == at + line.size())
      e = error{text({name, " at ", line, ": ", message})};
    throw;
  }
}

[[noreturn, gnu::cold, gnu::noinline]] inline void rethrow_from(operation kind, bool nonblocking, call_site site) {
  rethrow_from(text({nonblocking ? "i" : "", name_of(kind)}), site);
}

[[noreturn, gnu::cold]] inline void rethrow_from(operation kind, call_site site) { rethrow_from(kind, false, site); }

/// Runs `action` with such a handler around it. `name` is an `operation` or a string.
template <class Name, class Action>
[[gnu::always_inline]] inline auto as_call(Name name, call_site site, Action action) try {
  return action();
} catch (const error&) {
  rethrow_from(name, site);
}

}  // namespace shmwin::detail

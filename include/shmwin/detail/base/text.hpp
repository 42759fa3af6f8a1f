#pragma once

#include <array>
#include <concepts>
#include <cstddef>
#include <cstdio>
#include <initializer_list>
#include <span>
#include <string>
#include <string_view>

namespace shmwin::detail {

/// One piece of a message. Pieces are erased so that every message shares one formatter, which compiles once.
class fragment {
 public:
  fragment(std::string_view words) : words_(words) {}
  fragment(const char* words) : words_(words) {}
  fragment(const std::string& words) : words_(words) {}
  template <std::integral Number>
  fragment(Number n) : number_(static_cast<unsigned long long>(n)), format_(std::signed_integral<Number> ? 'd' : 'u') {}

  void append_to(std::string& message) const {
    if (format_ == 0) {
      message.append(words_);
      return;
    }
    std::array<char, 24> digits{};
    std::snprintf(digits.data(), digits.size(), format_ == 'd' ? "%lld" : "%llu", number_);
    message.append(digits.data());
  }

 private:
  std::string_view words_;
  unsigned long long number_ = 0;
  char format_ = 0;
};

using fragments = std::initializer_list<fragment>;

[[gnu::cold, gnu::noinline]] inline std::string text(fragments pieces) {
  std::string message;
  for (const fragment& piece : pieces) piece.append_to(message);
  return message;
}

template <class Error>
[[noreturn, gnu::cold, gnu::noinline]] void raise(fragments pieces) {
  throw Error(text(pieces));
}

/// An error's message without the library's name.
inline std::string_view without_prefix(std::string_view message) {
  constexpr std::string_view prefix = "shmwin: ";
  return message.starts_with(prefix) ? message.substr(prefix.size()) : message;
}

/// "1536 bytes", or "134217728 bytes (128.0 MiB)".
[[gnu::cold]] inline std::string byte_count(std::size_t bytes) {
  constexpr std::size_t mebibyte = 1U << 20U;
  if (bytes < mebibyte) return text({bytes, " bytes"});
  return text({bytes, " bytes (", bytes / mebibyte, ".", bytes % mebibyte * 10 / mebibyte, " MiB)"});
}

/// Copies as much of `words` as fits, and a terminator.
inline void store_text(std::span<char> place, std::string_view words) {
  place[words.copy(place.data(), place.size() - 1)] = '\0';
}

constexpr bool contains(std::string_view words, std::string_view part) {
  return words.find(part) != std::string_view::npos;  // NOLINT(readability-container-contains): that is C++23
}

}  // namespace shmwin::detail

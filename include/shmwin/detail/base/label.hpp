#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include <shmwin/detail/base/arithmetic.hpp>

namespace shmwin::detail {

/// Names an element type or a reduction in a way that is the same in every process.
struct label {
  constexpr label(std::string_view words) {
    for (const char c : words) hash = mix(hash, static_cast<unsigned char>(c));
    for (std::size_t i = 0; i < words.size() && i + 1 < name.size(); ++i) name[i] = words[i];
  }

  std::uint64_t hash = 0;
  std::array<char, 56> name{};
};

template <class T>
constexpr auto type_name() {
  const std::string_view function = __PRETTY_FUNCTION__;  // "... [with T = double]", or "... [T = double]"
  const std::size_t start = function.find("T = ") + 4;
  return function.substr(start, function.size() - 1 - start);
}

/// Hashes a type's name so that the spellings of g++ and clang agree. They order the words of `unsigned long`
/// differently, and differ on the scopes that they show: functions, and anonymous and inline namespaces. So the words
/// of an argument are added up, and of the scopes only the outermost after any brackets counts.
class name_hasher {
 public:
  constexpr explicit name_hasher(std::string_view name) : rest_(name) {}

  /// Reads up to the end of the current list of template arguments.
  constexpr std::uint64_t list() {
    std::uint64_t before = 1;  // the earlier arguments
    std::uint64_t scope = 0;
    std::uint64_t words = 0;
    bool bracketed = false;
    while (!rest_.empty()) {
      if (const std::string_view word = take_word(); !word.empty()) {
        words += word == "int" ? 0 : label{word}.hash;
        continue;
      }
      const char c = rest_.front();
      rest_.remove_prefix(c == ':' && rest_.starts_with("::") ? 2 : 1);
      if (c == '>' || c == ')' || c == '}' || c == ']') break;
      if (c == '<' || c == '(' || c == '{' || c == '[') words += list(), bracketed = true;
      if (c == ':' && (bracketed || scope == 0)) scope = bracketed ? 0 : words;
      if (c == ',') before = mix(before, words + 3 * scope), scope = 0;
      if (c == ':' || c == ',') words = 0, bracketed = false;
    }
    return mix(before, words + 3 * scope);
  }

 private:
  /// A number loses its suffix.
  constexpr std::string_view take_word() {
    const auto is_digit = [](char c) { return c >= '0' && c <= '9'; };
    const auto is_letter = [](char c) { return c == '_' || ((c | 32) >= 'a' && (c | 32) <= 'z'); };
    std::size_t digits = 0;
    while (digits < rest_.size() && is_digit(rest_[digits])) ++digits;
    std::size_t end = digits;
    while (end < rest_.size() && (is_letter(rest_[end]) || is_digit(rest_[end]))) ++end;
    const std::string_view word = rest_.substr(0, digits != 0 ? digits : end);
    rest_.remove_prefix(end);
    return word;
  }

  std::string_view rest_;
};

/// A type without a name is told from others by its size alone.
template <class T>
inline constexpr label label_of = [] {
  constexpr std::string_view name = type_name<T>();
  constexpr bool is_named =
      !name.ends_with("unnamed struct>") && !name.ends_with("unnamed enum>") && !name.ends_with(')');
  label l{name};
  l.hash = mix(is_named ? name_hasher{name}.list() : 0, sizeof(T));
  return l;
}();

inline constexpr label no_label{""};

}  // namespace shmwin::detail

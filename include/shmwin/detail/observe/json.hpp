#pragma once

#include <array>
#include <cstddef>
#include <cstdio>
#include <string>
#include <string_view>

namespace shmwin::detail {

/// `words` as the inside of a JSON string. Bytes that are not UTF-8 become U+FFFD.
[[gnu::cold]] inline std::string json_escaped(std::string_view words) {
  const auto byte = [&](std::size_t i) { return i < words.size() ? static_cast<unsigned char>(words[i]) : 0U; };
  std::string escaped;
  for (std::size_t i = 0; i < words.size();) {
    const auto length = static_cast<std::size_t>(__builtin_clz(~(byte(i) << 24U)));  // of a sequence; 0 for ASCII
    unsigned code = byte(i) & (0x7fU >> length);
    std::size_t taken = 1;
    for (; taken < length && byte(i + taken) >> 6U == 2; ++taken) code = code << 6U | (byte(i + taken) & 0x3fU);
    constexpr std::array<unsigned, 5> least{0, ~0U, 0x80, 0x800, 0x10000};
    const bool valid =
        length <= 4 && taken >= length && code >= least[length] && code <= 0x10ffff && code >> 11U != 0x1b;
    if (valid && code >= 0x20 && code != '"' && code != '\\') {
      escaped.append(words.substr(i, taken));
    } else {
      std::array<char, 8> unit{};
      std::snprintf(unit.data(), unit.size(), "\\u%04x", valid ? code & 0xffU : 0xfffdU);
      escaped.append(unit.data());
    }
    i += taken;
  }
  return escaped;
}

}  // namespace shmwin::detail

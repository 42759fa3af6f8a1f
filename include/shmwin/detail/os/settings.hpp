#pragma once

#include <chrono>
#include <climits>
#include <cstdint>
#include <cstdlib>
#include <initializer_list>
#include <string_view>

#include <shmwin/detail/base/text.hpp>
#include <shmwin/errors.hpp>
#include <shmwin/options.hpp>

namespace shmwin::detail {

/// An environment variable, without the blanks around it. Its readers throw usage_error for what they cannot read.
class variable {
 public:
  struct unit {
    std::string_view name;
    double factor;
  };

  explicit variable(const char* name) : name_(name) {
    if (const char* value = std::getenv(name)) value_ = trim(value);
  }

  explicit operator bool() const { return !value_.empty(); }
  [[nodiscard]] std::string_view value() const { return value_; }
  [[nodiscard]] bool is(std::string_view word) const { return same_word(value_, word); }

  [[noreturn]] void reject(const char* expected) const {
    raise<usage_error>({name_, "=\"", value_, "\" cannot be read: expected ", expected});
  }

  [[nodiscard]] bool is_off() const { return value_.empty() || is("0") || is("off") || is("false") || is("no"); }

  [[nodiscard]] bool flag() const {
    if (is("1") || is("on") || is("true") || is("yes")) return true;
    if (is_off()) return false;
    reject("1 or 0");
  }

  /// A decimal number times one of `units`, rounded up. Reads the same in every locale.
  [[gnu::cold]] std::uint64_t quantity(std::initializer_list<unit> units, double most, const char* expected) const {
    const std::string_view number = value_.substr(0, value_.find_first_not_of("0123456789."));
    if (number.find_first_not_of('.') == std::string_view::npos || number.find('.') != number.rfind('.')) {
      reject(expected);
    }
    double digits = 0;
    double divisor = 1;
    for (std::size_t i = 0; i < number.size(); ++i) {
      if (number[i] != '.') digits = digits * 10 + (number[i] - '0');
      if (i > number.find('.')) divisor *= 10;
    }
    for (const unit& u : units) {
      const double exact = digits * u.factor / divisor;
      if (!same_word(trim(value_.substr(number.size())), u.name) || !(exact <= most)) continue;
      const auto whole = static_cast<std::uint64_t>(exact);
      return static_cast<double>(whole) < exact ? whole + 1 : whole;
    }
    reject(expected);
  }

  [[nodiscard]] std::size_t bytes() const {
    static const std::initializer_list<unit> units{
        {"", 1},        {"b", 1},        {"k", 0x1p10},  {"kb", 0x1p10},  {"ki", 0x1p10}, {"kib", 0x1p10},
        {"m", 0x1p20},  {"mb", 0x1p20},  {"mi", 0x1p20}, {"mib", 0x1p20}, {"g", 0x1p30},  {"gb", 0x1p30},
        {"gi", 0x1p30}, {"gib", 0x1p30}, {"t", 0x1p40},  {"tb", 0x1p40},  {"ti", 0x1p40}, {"tib", 0x1p40}};
    return quantity(units, 0x1p62, "a number of bytes, such as 1000000, 512M or 1.5 GiB");
  }

  [[nodiscard]] std::chrono::milliseconds duration() const {
    static const std::initializer_list<unit> units{{"", 1e3},        {"ms", 1},  {"s", 1e3},   {"sec", 1e3},
                                                   {"seconds", 1e3}, {"m", 6e4}, {"min", 6e4}, {"h", 36e5}};
    return std::chrono::milliseconds(quantity(units, 0x1p62, "a number of seconds, such as 30, 0.5 or 2 min"));
  }

  [[nodiscard]] int count() const {
    if (contains(value_, ".")) reject("a whole number");
    return static_cast<int>(quantity({{"", 1}}, INT_MAX, "a whole number"));
  }

 private:
  static std::string_view trim(std::string_view words) {
    constexpr std::string_view blanks = " \t\r\n";
    const std::size_t first = words.find_first_not_of(blanks);
    if (first == std::string_view::npos) return "";
    return words.substr(first, words.find_last_not_of(blanks) + 1 - first);
  }

  /// `b` is in lower case.
  static bool same_word(std::string_view a, std::string_view b) {
    bool same = a.size() == b.size();
    for (std::size_t i = 0; same && i < a.size(); ++i)
      same = (a[i] >= 'A' && a[i] <= 'Z' ? a[i] - 'A' + 'a' : a[i]) == b[i];
    return same;
  }

  const char* name_;
  std::string_view value_;
};

/// How the ranks of a node hear of each other.
enum class sync_shape : std::uint8_t { automatic, flat, tree };

/// The options, completed from the environment.
struct settings : options {
  sync_shape shape = sync_shape::automatic;
  std::chrono::milliseconds deadlock_delay{1000};  ///< A wait that has slept so long looks for a deadlock.
  bool trust_mpi_nodes = false;
  bool statistics = false;
  bool trace = false;
  bool mixes_compilers = false;  ///< Only some of the processes were built with clang.
};

/// Throws usage_error for an option or a variable that makes no sense.
[[gnu::cold]] inline settings complete(const options& given) {
  settings s{given};
  if (s.timeout.count() < 0) raise<usage_error>({"options::timeout is negative: ", s.timeout.count(), " ms"});
  if (s.processes_per_node < 0) raise<usage_error>({"options::processes_per_node is negative: ", s.processes_per_node});
  if (const variable v{"SHMWIN_TIMEOUT"}; v && s.timeout.count() == 0) s.timeout = v.duration();
  if (const variable v{"SHMWIN_PROCESSES_PER_NODE"}; v && s.processes_per_node == 0) s.processes_per_node = v.count();
  if (const variable v{"SHMWIN_MEMORY_LIMIT"}; v && s.memory_limit == 0) s.memory_limit = v.bytes();
  if (const variable v{"SHMWIN_SYNC"}; v && !v.is("auto")) {
    if (!v.is("flat") && !v.is("tree")) v.reject("flat, tree or auto");
    s.shape = v.is("flat") ? sync_shape::flat : sync_shape::tree;
  }
  if (const variable v{"SHMWIN_DEADLOCK_DELAY"})
    s.deadlock_delay = v.is_off() ? std::chrono::milliseconds::max() : v.duration();
  s.trust_mpi_nodes = variable{"SHMWIN_TRUST_MPI_NODES"}.flag();
  s.statistics = variable{"SHMWIN_STATS"}.flag() && s.observer == nullptr;
  s.trace = !variable{"SHMWIN_TRACE"}.is_off() && s.observer == nullptr;
  return s;
}

}  // namespace shmwin::detail

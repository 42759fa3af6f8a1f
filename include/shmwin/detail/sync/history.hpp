#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include <shmwin/detail/base/label.hpp>
#include <shmwin/detail/sync/call.hpp>
#include <shmwin/detail/sync/call_report.hpp>

namespace shmwin::detail {

/// A rank's latest calls, in shared memory, so that whoever finds a mismatch can say what the other rank called.
/// Only the owner writes. An entry, and all that it refers to, is published by the release of the step that it begins.
struct history {
  static constexpr std::size_t depth = 64;

  struct entry {
    std::uint64_t step;
    std::uint64_t shape;  // `arguments::shape`, with the index of a `site` in its spare bits
    std::uint64_t amount;
  };

  /// What is the same each time that one line of the program makes its call.
  struct site {
    std::uint32_t line;
    std::uint16_t element, reduction, file;  // offsets into `names`
  };

  std::array<entry, depth> entries;
  std::array<site, 1024> sites;   // each is written once; the first stays empty
  std::array<char, 8192> names;   // only ever appended to; offset 0 is the empty name
  std::array<char, 512> refusal;  // why the latest refused call was

  [[nodiscard]] const entry& at(std::uint64_t step) const { return entries[step % depth]; }
  [[nodiscard]] bool call_begins_at(std::uint64_t step) const { return at(step).step == step; }

  [[nodiscard, gnu::cold]] call_report report(std::uint64_t step) const {
    const entry& e = at(step);
    const site& s = sites[(e.shape >> arguments::spare_shift) % sites.size()];
    return {arguments::from(e.shape, e.amount), &names[s.element], &names[s.reduction], &names[s.file], s.line};
  }
};

/// The owner's side of a history.
class history_writer {
 public:
  explicit history_writer(history& log) : log_(log) {}

  void record(std::uint64_t step, const call& c) {
    // Names mean nothing in another process by their addresses, so they are copied the first time that a site is seen.
    const std::uint64_t key = std::bit_cast<std::uintptr_t>(c.site) ^
                              std::rotl(std::bit_cast<std::uintptr_t>(c.element), 21) ^
                              std::rotl(std::bit_cast<std::uintptr_t>(c.reduction), 42);
    std::size_t site = mix(0, key) % keys_.size();
    if (keys_[site] != key) [[unlikely]]
      site = find_or_add(key, *c.element, *c.reduction, c.site);
    history::entry& e = log_.entries[step % history::depth];
    e.step = step;
    e.shape = c.shape() | site << arguments::spare_shift;
    e.amount = c.amount();
  }

 private:
  /// When the table is nearly full, further sites go unnamed.
  [[gnu::noinline]] std::size_t find_or_add(std::uint64_t key, const label& element, const label& reduction,
                                            call_site where) {
    std::size_t site = mix(0, key) % keys_.size();
    while (keys_[site] != key && (keys_[site] != 0 || site == 0)) site = (site + 1) % keys_.size();
    if (keys_[site] == key) return site;
    if (sites_used_ == keys_.size() * 7 / 8) return 0;
    ++sites_used_;
    keys_[site] = key;
    log_.sites[site] = {where.line(), intern(element.name.data()), intern(reduction.name.data()),
                        intern(base_name(where.file_name()))};
    return site;
  }

  [[gnu::cold]] std::uint16_t intern(std::string_view name) {
    std::size_t at = 0;
    while (at < names_used_ && name != &log_.names[at]) at += std::string_view{&log_.names[at]}.size() + 1;
    if (at == names_used_) {
      if (at + name.size() >= log_.names.size()) return 0;
      names_used_ += name.copy(&log_.names[at], name.size()) + 1;
    }
    return static_cast<std::uint16_t>(at);
  }

  history& log_;
  std::size_t sites_used_ = 0;
  std::size_t names_used_ = 1;
  std::array<std::uint64_t, std::tuple_size_v<decltype(history::sites)>> keys_{};
};

}  // namespace shmwin::detail

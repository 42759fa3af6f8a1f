// Growing and remaking a window, beside a `std::vector` on each rank. Making and destroying are part of the time.
#include <algorithm>
#include <cstdint>
#include <random>
#include <vector>

#include "race.hpp"

namespace bench {
namespace {

using word = std::int64_t;
using growing_window = sw::window<word, any_backend, sw::growth::geometric>;

/// In words a rank, from 1 KiB to 1 GiB. A seed takes up to a quarter off each.
std::vector<std::size_t> lengths_of(const actor& me) {
  std::vector<std::size_t> all{128, 4096, 65536, 250000, 1125000, 2000000, 8000000, 25000000, 1U << 27U};
  std::mt19937 random{me.args.seed};
  for (std::size_t& length : all) length -= me.args.seed != 0 ? random() % (length / 4) : 0;
  return all;
}

effort effort_of(std::size_t length) {
  const std::size_t samples = std::clamp<std::size_t>(4000000 / length, 1, 31);
  return {1, samples, length > 30000000 ? 3U : 5U, length > 8000000 ? 0 : 1 + samples / 8};
}

void keep(const word* data) { asm volatile("" : : "r"(data) : "memory"); }

/// By appends of 64 KiB, or by 16 if those are shorter.
void time_growth(actor& me, std::size_t length) {
  const std::vector<word> piece(std::min<std::size_t>(length / 16, 8192), 3);
  const std::size_t appends = length / piece.size();
  const std::size_t bytes = appends * piece.size() * sizeof(word);
  const entrant ours{[&] {
    growing_window w{*me.ours, 0};
    for (std::size_t i = 0; i < appends; ++i) w.append(piece);
    require(w.local().size_bytes() == bytes && w.local().front() == 3 && w.local().back() == 3);
  }};
  const entrant theirs{[&] {
    std::vector<word> v;
    for (std::size_t i = 0; i < appends; ++i) v.insert(v.end(), piece.begin(), piece.end());
    keep(v.data());
  }};
  me.race({"windows", "grow from nothing; beside a vector", bytes, "-"}, effort_of(length), ours, theirs);
  if (length < 16000000) return;
  if (me.ours != nullptr) growing_window{*me.ours, 0}.shrink_to_fit();  // so that no kept pages hide a part of it
  const double our_peak = me.peak_of(ours, me.ours != nullptr);
  me.add({"windows", "grow from nothing; peak MiB", bytes, "-", our_peak, me.peak_of(theirs, me.in_mpi)});
}

template <class Growth>
void time_remaking(actor& me, const std::string& policy, std::size_t length) {
  me.race({"windows", "remake " + policy + "; beside a vector", length * sizeof(word), "-"}, effort_of(length),
          {[&] { keep(sw::window<word, any_backend, Growth>{*me.ours, length}.local().data()); }},
          {[&] { keep(std::vector<word>(length).data()); }});
}

}  // namespace

void time_growth(actor& me) {
  for (const std::size_t length : lengths_of(me)) {
    if (me.args.selects("windows", "grow")) time_growth(me, length);
  }
  for (const std::size_t length : lengths_of(me)) {
    if (!me.args.selects("windows", "remake")) return;
    time_remaking<sw::growth::fixed>(me, "fixed", length);
    time_remaking<sw::growth::geometric>(me, "geometric", length);
  }
}

}  // namespace bench

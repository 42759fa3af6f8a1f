// Windows and tables beside what a program would do with plain MPI.
#include <algorithm>
#include <cstdint>
#include <cstring>
#include <numeric>
#include <stdexcept>
#include <vector>

#include "race.hpp"

namespace bench {
namespace {

template <class Growth = sw::growth::fixed>
using window = sw::window<std::int64_t, any_backend, Growth>;

/// The sizes are kept off whole pages, which MPICH is slow to allocate.
class mpi_window {
 public:
  explicit mpi_window(std::size_t bytes) {
    MPI_Win_allocate_shared(static_cast<MPI_Aint>(bytes + 64), 1, MPI_INFO_NULL, MPI_COMM_WORLD,
                            static_cast<void*>(&own), &handle);
  }
  mpi_window(const mpi_window&) = delete;
  mpi_window& operator=(const mpi_window&) = delete;
  ~mpi_window() { MPI_Win_free(&handle); }

  [[nodiscard]] std::int64_t* of(int rank) const {
    MPI_Aint size = 0;
    int unit = 0;
    std::int64_t* base = nullptr;
    MPI_Win_shared_query(handle, rank, &size, &unit, static_cast<void*>(&base));
    return base;
  }

  MPI_Win handle = MPI_WIN_NULL;
  std::int64_t* own = nullptr;
};

template <class Growth>
void time_appends(actor& me, const std::string& policy, Growth growth) {
  window<Growth> w;
  const auto renew = [&](std::size_t capacity) {
    w = {*me.ours, 0, growth};
    w.reserve(capacity);
  };
  const auto three_barriers = [] {
    for (int i = 0; i < 3; ++i) MPI_Barrier(MPI_COMM_WORLD);
  };
  me.race({"windows", "append within capacity; " + policy, 8, "-"}, me.effort_for(8),
          {[&] { w.append(std::int64_t{1}); }, [&] { renew(200); }}, {three_barriers});

  constexpr std::size_t appends = 256;
  const std::vector<std::int64_t> piece(8192, 3);
  const auto grow = [&] {
    for (std::size_t i = 0; i < appends; ++i) w.append(piece);
  };
  const auto grow_by_mpi = [&] {
    auto old = std::make_unique<mpi_window>(0);
    for (std::size_t size = 0; size < appends * piece.size(); size += piece.size()) {
      auto next = std::make_unique<mpi_window>((size + piece.size()) * sizeof(std::int64_t));
      std::ranges::copy(piece, std::copy_n(old->own, size, next->own));
      old = std::move(next);  // freeing it synchronises the ranks
    }
  };
  const auto check = [&] { require(std::ranges::count(w.local(), 3) == std::ssize(piece) * std::ptrdiff_t{appends}); };
  me.add({"windows", "256 appends from empty; " + policy, 65536, "-",
          me.time({1, 9}, {grow, [&] { renew(0); }, check}, me.ours != nullptr),
          me.time({1, 1, 1, 0}, {grow_by_mpi}, me.in_mpi)});

  const auto per_append = [&](std::size_t count) {
    const std::span some = std::span{piece}.first(16);
    return me.time({count, 3}, {[&] { w.append(some); }, [&] { renew(0); }}, me.ours != nullptr);
  };
  const double of_many = per_append(200000);
  me.add({"windows", "append 1 of 200k / of 20k; " + policy, 128, "-", of_many, per_append(20000)});
}

/// The calls that change no capacity, beside the least that MPI needs for them: a barrier, or an exchange of sizes.
void time_bookkeeping(actor& me) {
  window<> fixed = me.ours != nullptr ? window<>{*me.ours, 8} : window<>{};
  using growable = window<sw::growth::geometric>;
  growable w = me.ours != nullptr ? growable{*me.ours, 1000} : growable{};
  std::vector<long> sizes(static_cast<std::size_t>(me.size));
  const auto barrier = [] { MPI_Barrier(MPI_COMM_WORLD); };
  const auto share_sizes = [&] { MPI_Allgather(MPI_IN_PLACE, 1, MPI_LONG, sizes.data(), 1, MPI_LONG, MPI_COMM_WORLD); };
  const auto and_publish = [&] { share_sizes(), barrier(); };
  me.race_with_limit({"windows", "sync", 0, "-"}, {[&] { fixed.sync(); }}, {barrier});
  me.race_with_limit({"windows", "repartition", 0, "-"}, {[&] { fixed.repartition(4); }}, {share_sizes});
  me.race_with_limit({"windows", "resize within capacity", 0, "-"}, {[&] { w.resize(w.local().empty() ? 1 : 0); }},
                     {and_publish});
  me.race_with_limit({"windows", "append_to a neighbour", 8, "-"},
                     {[&] { w.append_to((me.rank + 1) % me.size, std::int64_t{1}); }, [&] { w.resize(0); }},
                     {and_publish});
}

void time_lookup(actor& me) {
  const window<> w = me.ours != nullptr ? window<>{*me.ours, 1} : window<>{};
  const auto theirs = me.in_mpi ? std::make_unique<mpi_window>(8) : nullptr;
  const auto thousand = [&](auto find) {
    return [&me, find] {
      for (int i = 0, rank = 0; i < 1000; ++i, rank = rank + 1 == me.size ? 0 : rank + 1) {
        asm volatile("" : : "r"(find(rank)) : "memory");
      }
    };
  };
  me.race({"windows", "1000 x segment(rank)", 0, "-"}, {1, 51},
          {thousand([&](int rank) { return w.segment(rank).data(); })},
          {thousand([&](int rank) { return theirs->of(rank); })});
}

void time_push(actor& me) {
  constexpr std::size_t pushes = 2000;
  const std::size_t total = pushes * static_cast<std::size_t>(me.size);
  window<sw::growth::stable> w;
  const auto theirs = me.in_mpi ? std::make_unique<mpi_window>(8 * (1 + total)) : nullptr;
  std::int64_t* const target = me.in_mpi ? theirs->of(0) : nullptr;
  const auto claim_and_store = [&] {
    const std::int64_t one = 1;
    std::int64_t place = 0;
    MPI_Fetch_and_op(&one, &place, MPI_INT64_T, 0, 0, MPI_SUM, theirs->handle);
    MPI_Win_flush(0, theirs->handle);
    target[1 + static_cast<std::size_t>(place) % total] = one;
  };
  const auto check = [&] {
    w.sync();
    require(w.segment(0).size() == total);
  };
  if (me.in_mpi) MPI_Win_lock_all(0, theirs->handle);
  me.race({"windows", "push; all ranks to one segment", 8, "-"}, {pushes, 5},
          {[&] { w.push(0, std::int64_t{1}); }, [&] { w = {*me.ours, 0, sw::growth::stable{total}}; }, check},
          {claim_and_store, [] {}, [] { MPI_Barrier(MPI_COMM_WORLD); }});
  if (me.in_mpi) MPI_Win_unlock_all(theirs->handle);
}

void time_replicate(actor& me) {
  constexpr std::size_t count = std::size_t{1} << 27U;
  std::vector<std::int64_t> source(me.rank == 0 ? count : 0, 1);
  const auto pss = [&] {
    me.sum_over_processes(0);  // so that all have got this far
    const std::size_t kibibytes =
        sw::detail::number_after(sw::detail::read_file("/proc/self/smaps_rollup"), "\nPss:").value_or(0);
    return me.sum_over_processes(static_cast<double>(kibibytes) / 1024);
  };
  const double before = pss();

  sw::table<std::int64_t, any_backend> table;
  const double ours = me.time({1, 3, 1, 0},
                              {[&] { table = sw::replicate(*me.ours, source, 0); }, [&] { table = {}; },
                               [&] { require(std::reduce(table.begin(), table.end()) == std::int64_t{count}); }},
                              me.ours != nullptr);
  source.clear();
  source.shrink_to_fit();
  const double our_memory = pss() - before + 1024;
  table = {};

  sw::detail::heap_bytes copy;
  const auto allocate = [&] {
    copy = sw::detail::heap_bytes{count * 8};
    if (me.rank == 0) std::memset(copy.data(), 1, count * 8);
  };
  const double peer = me.time(
      {1, 3, 1, 0}, {[&] { MPI_Bcast(copy.data(), count, MPI_INT64_T, 0, MPI_COMM_WORLD); }, allocate}, me.in_mpi);
  me.add({"windows", "replicate", count * 8, "-", ours, peer});
  me.add({"windows", "replicate; summed PSS in MiB", count * 8, "-", our_memory, pss() - before + 1024});
}

/// The time for each of so many short strings, beside that for each of a tenth as many.
void time_strings(actor& me) {
  const auto each = [&](std::size_t count) {
    const std::vector<std::string> names(me.rank == 0 ? count : 0, "a short name");
    return me.time({1, 3}, {[&] { require(sw::replicate(*me.ours, names, 0).size() == count); }}, me.ours != nullptr) /
           static_cast<double>(count);
  };
  const double of_many = each(10000000);
  me.add({"windows", "replicate 1 of 10M / of 1M strings", 12, "-", of_many, each(1000000)});
}

}  // namespace

void time_windows(actor& me) {
  if (me.args.selects("windows", "append")) {
    time_appends(me, "geometric", sw::growth::geometric{});
    time_appends(me, "stable", sw::growth::stable{std::size_t{1} << 24U});
  }
  if (me.args.selects("windows", "make_window")) {
    me.race({"windows", "make and destroy", 1024, "-"}, {20, 11}, {[&] { const window<> w{*me.ours, 128}; }},
            {[] { const mpi_window w{1024}; }});
  }
  if (me.args.selects("windows", "sync")) time_bookkeeping(me);
  if (me.args.selects("windows", "segment")) time_lookup(me);
  if (me.args.selects("windows", "push")) time_push(me);
  if (me.args.selects("windows", "replicate")) time_replicate(me), time_strings(me);
}

}  // namespace bench

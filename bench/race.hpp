#pragma once

#include <pthread.h>

#include <array>
#include <atomic>
#include <cstddef>
#include <functional>
#include <vector>

#include "any_backend.hpp"
#include "arguments.hpp"
#include "report.hpp"

// Times shmwin and MPI in one job, in alternating rounds.
//
// MPI's ranks are the processes. shmwin's are as many, but on threads and hybrid some are further threads of the first
// processes. Every such thread and process is an actor, and sleeps while the side that it is no part of is timed.
namespace bench {

namespace sw = shmwin;
using comm = sw::comm<any_backend>;

inline void require(bool right) {
  if (!right) throw std::runtime_error("a timed call gave a wrong result");
}

/// What all actors share.
struct arena {
  static constexpr std::size_t most_ranks = 256;
  static constexpr std::size_t most_samples = 256;

  struct alignas(128) lane {
    std::atomic<std::size_t> arrived;
    alignas(128) std::array<double, most_samples> samples;
  };

  pthread_barrier_t all_actors;
  std::array<lane, most_ranks> ranks;
};

/// One side's way of doing what is timed. Only `call` is timed.
struct entrant {
  std::function<void()> call;
  std::function<void()> before = [] {};
  std::function<void()> after = [] {};
};

double wall_clock();

/// How often a call is timed.
struct effort {
  std::size_t back_to_back;  // calls in one sample
  std::size_t samples;       // in one round
  std::size_t rounds = 5;
  std::size_t warm_up = 1 + samples / 8;
  double (*microseconds)() = wall_clock;
};

struct position {
  const arguments& args;
  const int size;
  const int rank;  ///< On the side or sides that it is part of.
};

class actor : public position {
 public:
  actor(const arguments& given, arena& shared, report* out, int ranks, int own_rank, comm* world, bool has_mpi)
      : position{given, ranks, own_rank}, ours(world), in_mpi(has_mpi), arena_(shared), report_(out) {}

  /// Takes the slower rank's time, then the median of the samples, then the round with the median ratio.
  void race(const row& what, effort how, const entrant& shmwin, const entrant& peer, const entrant* limit = nullptr);

  /// The same, with a limit: a bare exchange, and above 32 B a plain copy or sum of as many bytes in own memory too.
  void race_with_limit(const row& what, const entrant& shmwin, const entrant& peer, bool sums = false);

  /// One round of one side. All actors call it, as they do `race`.
  double time(effort how, const entrant& side, bool takes_part);

  void add(const row& r) const {
    if (report_ != nullptr) report_->add(r);
  }

  double sum_over_processes(double term);

  /// In MiB, over all processes: how far one call raises their resident memory at its highest.
  double peak_of(const entrant& side, bool takes_part);

  /// The usual effort for a call that moves this much.
  [[nodiscard]] effort effort_for(std::size_t bytes) const;

  /// The lengths to time, in doubles: a fixed list, or with a seed, fresh ones.
  [[nodiscard]] std::vector<std::size_t> lengths() const;

  /// A bare exchange of one cache line each way.
  void line_up();

  comm* const ours;   ///< Null if this actor is not one of shmwin's ranks.
  const bool in_mpi;  ///< Whether it is one of MPI's.
  bool crowded = false;

 private:
  arena& arena_;
  report* report_;
  std::size_t lined_up_ = 0;
  std::vector<double> plain_;  // what a limit works on
};

void time_collectives(actor& me);
void time_windows(actor& me);
void time_growth(actor& me);
void time_halos(actor& me, bool one_node);
void time_messages(actor& me);
void time_programs(actor& me);

}  // namespace bench

#pragma once

// Each collective, and its twin in MPI.

#include <functional>
#include <string>
#include <vector>

#include "operands.hpp"

namespace bench {

struct contest {
  const char* family;
  std::string name;
  std::size_t in_blocks;
  std::vector<origin> expected;
  std::function<void(comm&, buffer in, buffer out)> ours;
  std::function<void(double* in, double* out)> peer;
  bool in_place = false;
  bool sums = name.contains("reduce") || name.contains("scan");
};

/// What the calls on blocks of `n` doubles need.
struct shape {
  shape(const position& me, std::size_t length)
      : p(static_cast<std::size_t>(me.size)),
        n(static_cast<int>(length)),
        counts(p, n),
        offsets(p),
        total{{0, me.size}} {
    const std::size_t own_block = static_cast<std::size_t>(me.rank) * length;
    for (int r = 0; r < me.size; ++r) {
      offsets[static_cast<std::size_t>(r)] = r * n;
      gathered.push_back({r, r + 1});
      exchanged.push_back({r, r + 1, own_block});
    }
    scattered = {{me.args.root, me.args.root + 1, own_block}};
    reduced_block = {{0, me.size, own_block}};
  }

  std::size_t p;
  int n;
  std::vector<int> counts, offsets;
  std::vector<origin> total, gathered, exchanged, scattered, reduced_block;
};

/// One side of a `v` call in which rank `from` sends 1, 2 or 3 blocks to rank `to`. `everyone` stands for each in turn.
struct uneven_parts {
  static constexpr int everyone = -1;

  uneven_parts(const shape& s, int from, int to) {
    const auto blocks_of = [](int sender, int receiver) { return 1 + (sender + 2 * receiver) % 3; };
    const int ranks = from == everyone || to == everyone ? static_cast<int>(s.p) : 1;
    for (int rank = 0; rank < ranks; ++rank) {
      const int sender = from == everyone ? rank : from;
      const int receiver = to == everyone ? rank : to;
      int before = 0;
      for (int earlier = 0; earlier < receiver; ++earlier) before += blocks_of(sender, earlier);
      offsets.push_back(static_cast<int>(origins.size()) * s.n);
      counts.push_back(blocks_of(sender, receiver) * s.n);
      for (int i = 0; i < blocks_of(sender, receiver); ++i)
        origins.push_back({sender, sender + 1, static_cast<std::size_t>((before + i) * s.n)});
    }
  }

  std::vector<int> counts, offsets;
  std::vector<origin> origins;  ///< Of each block.
};

inline MPI_Op users_sum() {
  static MPI_Op op = MPI_OP_NULL;
  // NOLINTNEXTLINE(readability-non-const-parameter): MPI sets the signature
  const auto add = [](void* in, void* total, int* count, MPI_Datatype*) {
    for (int i = 0; i < *count; ++i) static_cast<double*>(total)[i] += static_cast<double*>(in)[i];
  };
  if (op == MPI_OP_NULL) MPI_Op_create(add, 1, &op);
  return op;
}

inline std::vector<contest> uneven_contests(const position& me, const shape& s) {
  MPI_Comm world = MPI_COMM_WORLD;
  MPI_Datatype type = MPI_DOUBLE;
  const int root = me.args.root;
  const bool is_root = me.rank == root;
  constexpr int everyone = uneven_parts::everyone;
  const uneven_parts own{s, me.rank, 0};
  const uneven_parts all{s, everyone, 0};
  const uneven_parts sent{s, me.rank, everyone};
  const uneven_parts dealt{s, root, me.rank};
  const uneven_parts got{s, everyone, me.rank};
  // clang-format off
  return {
      {"uneven", "gatherv_uneven", own.origins.size(), is_root ? all.origins : std::vector<origin>{},
       [=](comm& c, buffer in, buffer out) { sw::gatherv(c, in, sw::blocks{out, all.counts}, root); },
       [=](double* in, double* out) { MPI_Gatherv(in, own.counts[0], type, out, all.counts.data(), all.offsets.data(), type, root, world); }},
      {"uneven", "allgatherv_uneven", own.origins.size(), all.origins,
       [=](comm& c, buffer in, buffer out) { sw::allgatherv(c, in, sw::blocks{out, all.counts}); },
       [=](double* in, double* out) { MPI_Allgatherv(in, own.counts[0], type, out, all.counts.data(), all.offsets.data(), type, world); }},
      {"uneven", "scatterv_uneven", is_root ? sent.origins.size() : 0, dealt.origins,
       [=](comm& c, buffer in, buffer out) { sw::scatterv(c, sw::blocks{in, sent.counts}, out, root); },
       [=](double* in, double* out) { MPI_Scatterv(in, sent.counts.data(), sent.offsets.data(), type, out, dealt.counts[0], type, root, world); }},
      {"uneven", "alltoallv_uneven", sent.origins.size(), got.origins,
       [=](comm& c, buffer in, buffer out) { sw::alltoallv(c, sw::blocks{in, sent.counts}, sw::blocks{out, got.counts}); },
       [=](double* in, double* out) { MPI_Alltoallv(in, sent.counts.data(), sent.offsets.data(), type, out, got.counts.data(), got.offsets.data(), type, world); }}};
  // clang-format on
}

inline std::vector<contest> contests(const position& me, const shape& s) {
  MPI_Comm world = MPI_COMM_WORLD;
  MPI_Datatype type = MPI_DOUBLE;
  const int n = s.n;
  const int root = me.args.root;
  const std::span counts{s.counts};
  const std::span offsets{s.offsets};
  const auto sum = sw::op::sum;
  const auto at_root = [&](const std::vector<origin>& blocks) {
    return me.rank == root ? blocks : std::vector<origin>{};
  };
  const std::size_t roots_blocks = me.rank == root ? s.p : 0;
  std::vector<contest> all;
  std::vector<contest> nonblocking;

  // The blocking and the non-blocking form of one call, with shmwin's and MPI's arguments in brackets.
#define UNBRACKET(...) __VA_ARGS__
#define CONTEST(family, name, twin, itwin, in_blocks, expected, ours, theirs)                           \
  all.push_back({family, #name, in_blocks, expected,                                                    \
                 [=](comm& c, buffer in, [[maybe_unused]] buffer out) { sw::name(c, UNBRACKET ours); }, \
                 [=](double* in, [[maybe_unused]] double* out) { twin(UNBRACKET theirs, world); }});    \
  nonblocking.push_back(                                                                                \
      {"nonblocking", "i" #name, in_blocks, expected,                                                   \
       [=](comm& c, buffer in, [[maybe_unused]] buffer out) { sw::i##name(c, UNBRACKET ours).wait(); }, \
       [=](double* in, [[maybe_unused]] double* out) {                                                  \
         MPI_Request request = MPI_REQUEST_NULL;                                                        \
         itwin(UNBRACKET theirs, world, &request);                                                      \
         MPI_Wait(&request, MPI_STATUS_IGNORE);                                                         \
       }})
  // clang-format off
  CONTEST("moving", broadcast, MPI_Bcast, MPI_Ibcast, 1, (std::vector<origin>{{root, root + 1}}), (in, root), (in, n, type, root));
  all.back().in_place = nonblocking.back().in_place = true;
  CONTEST("reducing", allreduce, MPI_Allreduce, MPI_Iallreduce, 1, s.total, (in, out, sum), (in, out, n, type, MPI_SUM));
  CONTEST("reducing", reduce, MPI_Reduce, MPI_Ireduce, 1, at_root(s.total),
          (in, out, sum, root), (in, out, n, type, MPI_SUM, root));
  CONTEST("reducing", inclusive_scan, MPI_Scan, MPI_Iscan, 1, (std::vector<origin>{{0, me.rank + 1}}),
          (in, out, sum), (in, out, n, type, MPI_SUM));
  CONTEST("reducing", exclusive_scan, MPI_Exscan, MPI_Iexscan, 1, (std::vector<origin>{{0, me.rank}}),
          (in, out, sum, 0), (in, out, n, type, MPI_SUM));
  CONTEST("reducing", reduce_scatter, MPI_Reduce_scatter_block, MPI_Ireduce_scatter_block, s.p, s.reduced_block,
          (in, out, sum), (in, out, n, type, MPI_SUM));
  CONTEST("moving", gather, MPI_Gather, MPI_Igather, 1, at_root(s.gathered), (in, out, root), (in, n, type, out, n, type, root));
  CONTEST("moving", allgather, MPI_Allgather, MPI_Iallgather, 1, s.gathered, (in, out), (in, n, type, out, n, type));
  CONTEST("moving", scatter, MPI_Scatter, MPI_Iscatter, roots_blocks, s.scattered,
          (in, out, root), (in, n, type, out, n, type, root));
  CONTEST("moving", alltoall, MPI_Alltoall, MPI_Ialltoall, s.p, s.exchanged, (in, out), (in, n, type, out, n, type));
  CONTEST("moving", gatherv, MPI_Gatherv, MPI_Igatherv, 1, at_root(s.gathered),
          (in, sw::blocks{out, counts}, root), (in, n, type, out, counts.data(), offsets.data(), type, root));
  CONTEST("moving", allgatherv, MPI_Allgatherv, MPI_Iallgatherv, 1, s.gathered,
          (in, sw::blocks{out, counts}), (in, n, type, out, counts.data(), offsets.data(), type));
  CONTEST("moving", scatterv, MPI_Scatterv, MPI_Iscatterv, roots_blocks, s.scattered,
          (sw::blocks{in, counts}, out, root), (in, counts.data(), offsets.data(), type, out, n, type, root));
  CONTEST("moving", alltoallv, MPI_Alltoallv, MPI_Ialltoallv, s.p, s.exchanged,
          (sw::blocks{in, counts}, sw::blocks{out, counts}), (in, counts.data(), offsets.data(), type, out, counts.data(), offsets.data(), type));
  // clang-format on
  all.push_back(
      {"callable", "allreduce_callable", 1, s.total,
       [](comm& c, buffer in, buffer out) { sw::allreduce(c, in, out, [](double a, double b) { return a + b; }); },
       [=](double* in, double* out) { MPI_Allreduce(in, out, n, type, users_sum(), world); }});
#undef CONTEST
#undef UNBRACKET
  for (const std::vector<contest>& more : {nonblocking, uneven_contests(me, s)})
    all.insert(all.end(), more.begin(), more.end());
  return all;
}

}  // namespace bench

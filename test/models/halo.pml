/* A halo within a node (detail/halo/halo_round.hpp): three ranks in a row, of which each pair shares two buffers.
   Data flows both ways between ranks 0 and 1, and only from 1 to 2. Packing and unpacking take two steps each. */
#define RANKS 3
#define ROUNDS 4

typedef buffer { byte round; byte data[2] };
buffer buffers[2 * (RANKS - 1)];

#define pair_of(other) ((other < _pid -> other : _pid))
#define is_higher(other) (other < _pid)
#define has_data(from, to) (from != 2)
#define value(rank) (10 * number + rank)
#ifdef WITHOUT_SWAP
#define sent_in(other) buffers[2 * pair_of(other) + is_higher(other)]
#define comes_in(other) buffers[2 * pair_of(other) + 1 - is_higher(other)]
#else
#define sent_in(other) buffers[2 * pair_of(other) + (is_higher(other) + number) % 2]
#define comes_in(other) buffers[2 * pair_of(other) + (is_higher(other) + number + 1) % 2]
#endif

inline send(other) {
#ifdef WITHOUT_PACKING_FIRST
  sent_in(other).round = number;
#endif
  if
  :: has_data(_pid, other) -> sent_in(other).data[0] = value(_pid); sent_in(other).data[1] = value(_pid)
  :: else
  fi;
  sent_in(other).round = number
}

inline take(other) {
  if
  :: has_data(other, _pid) ->
     comes_in(other).round == number;
     assert(comes_in(other).data[0] == value(other));
     assert(comes_in(other).data[1] == value(other))
  :: else ->
#ifndef WITHOUT_EMPTY_PARTS
     comes_in(other).round == number;
#endif
     skip
  fi
}

active [RANKS] proctype rank() {
  byte number, below = (_pid + RANKS - 1) % RANKS, above = (_pid + 1) % RANKS;
  for (number : 1 .. ROUNDS) {
    if :: _pid > 0 -> send(below) :: else fi;
    if :: _pid < RANKS - 1 -> send(above) :: else fi;
    if :: _pid > 0 -> take(below) :: else fi;
    if :: _pid < RANKS - 1 -> take(above) :: else fi
  }
}

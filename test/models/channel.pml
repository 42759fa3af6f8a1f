/* The flag lines and staging slots of a channel (detail/sync/channel.hpp), with smaller rings.
   In each step one member, or all, writes a slot; the others read it. The writer alone waits for nobody. */
#define MEMBERS 2
#define STEPS 7
#define AHEAD 2   /* run_ahead */
#define CELLS 5   /* more than twice that */
#define SLOTS 2

typedef Member { byte cell[CELLS]; byte slot[SLOTS] }
Member m[MEMBERS];
byte root[STEPS + 1];  /* MEMBERS stands for all; 255 for a step without a slot */

inline hear(from, s) { m[from].cell[s % CELLS] == s }

inline catch_up(s) {
  for (other : 0 .. MEMBERS - 1) { hear(other, s) }
  known = s
}

proctype member(byte me) {
  byte step, known, other, slots, free_at[SLOTS];
  for (step : 1 .. STEPS) {
#ifndef WITHOUT_RUN_AHEAD_LIMIT
    if :: step > known + AHEAD -> catch_up((step - AHEAD)) :: else fi;
#endif
    if
    :: root[step] != 255 ->
      slots++;
#ifndef WITHOUT_SLOT_GUARD
      if :: free_at[slots % SLOTS] > known -> catch_up(free_at[slots % SLOTS]) :: else fi;
#endif
      free_at[slots % SLOTS] = step + 1;
      if :: root[step] == me || root[step] == MEMBERS -> m[me].slot[slots % SLOTS] = step :: else fi
    :: else
    fi;
    m[me].cell[step % CELLS] = step;
    for (other : 0 .. MEMBERS - 1) {
      if
      :: root[step] == other || root[step] == MEMBERS -> hear(other, step); assert(m[other].slot[slots % SLOTS] == step)
      :: root[step] == 255 && other == 0 -> hear(0, step)
      :: else
      fi
    }
    if :: root[step] == MEMBERS -> known = step :: else fi
  }
}

init {
  byte i;
  atomic {
    for (i : 1 .. STEPS) { if :: root[i] = 0 :: root[i] = MEMBERS :: root[i] = 255 fi }
    for (i : 0 .. MEMBERS - 1) { run member(i) }
  }
}

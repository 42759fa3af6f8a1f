/* `push` (detail/window/appendable_segments.hpp): pushers commit pages, claim a place by compare-and-swap, and write there.
   A page holds two elements. Committing may fail, and a push that fails must leave no hole. */
#define PUSHERS 3
#define MOST 5

byte pushed, committed, written, finished;
byte element[MOST + 2];

active [PUSHERS] proctype pusher() {
  byte count, before, seen, i;
  if :: count = 1 :: count = 2 fi;
  do
  :: before = pushed;
     if :: before + count > MOST -> goto done :: else fi;
#ifndef WITHOUT_COMMIT_FIRST
     do
     :: seen = committed;
        if
        :: seen >= before + count -> break
        :: else ->
           if
           :: goto done  /* out of memory */
           :: atomic { if :: committed == seen -> committed = (before + count + 1) / 2 * 2 :: else fi }
           fi
        fi
     od;
#endif
#ifdef WITHOUT_COMPARE
     pushed = before + count; break
#else
     atomic { if :: pushed == before -> pushed = before + count; break :: else fi }
#endif
  od;
#ifdef WITHOUT_COMMIT_FIRST
  if :: goto done :: committed = MOST + 1 fi;
#endif
  for (i : before .. before + count - 1) { assert(i < committed && element[i] == 0); element[i] = _pid + 1 }
  written = written + count;
done:
  finished++
}

active proctype next_collective_call() { finished == PUSHERS -> assert(pushed == written) }

/* The inbox (detail/p2p/inbox.hpp): senders claim cells by compare-and-swap, and one reader takes them in order. */
#define SENDERS 2
#define EACH 3
#define CELLS 2

byte tail, head;
byte number[CELLS], from[CELLS], payload[CELLS];

active [SENDERS] proctype sender() {
  byte i, at, seen;
  for (i : 1 .. EACH) {
    do
    :: at = tail;
#ifndef WITHOUT_ROOM_CHECK
       if
       :: at - seen >= CELLS -> atomic { tail - head < CELLS -> seen = head }; at = tail
       :: else
       fi;
       if :: at - seen >= CELLS -> goto again :: else fi;
#endif
#ifdef WITHOUT_COMPARE
       tail = at + 1; break;
#else
       atomic { if :: tail == at -> tail = at + 1; break :: else fi };
#endif
again: skip
    od;
    from[at % CELLS] = _pid;
    payload[at % CELLS] = i;
    number[at % CELLS] = at + 1
  }
}

active proctype reader() {
  byte got[SENDERS], who;
  do
  :: head == SENDERS * EACH -> break
  :: number[head % CELLS] == head + 1 ->
     who = from[head % CELLS];
     got[who]++;
     assert(payload[head % CELLS] == got[who]);
     head++
  od
}

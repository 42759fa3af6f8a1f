/* Sleeping and waking (detail/progress/waiter.hpp). The poster has no fence, so its flag may still be in its store buffer when
   it looks for sleepers. Only the first sleep is taken to end by itself: the model shows that a later one need not. */
#define ROUNDS 3

byte flag, buffered, seen;  /* the round that the waiter can see; that is posted; that the waiter has finished */
byte sleepers;
bit doorbell, asleep;

active proctype store_buffer() {
end:
  do :: flag != buffered -> flag = buffered od
}

active proctype poster() {
  byte round;
  for (round : 1 .. ROUNDS) {
    seen == round - 1;
    buffered = round;
    if
    :: sleepers > 0 && doorbell ->
      atomic { flag = buffered; doorbell = 0 }  /* an exchange empties the buffer */
      asleep = 0
    :: else
    fi
  }
}

active proctype waiter() {
  byte round;
  bit announced, first;
  for (round : 1 .. ROUNDS) {
    do
    :: flag == round -> break
    :: else ->
      if
      :: !announced || !doorbell ->
        if :: !announced -> sleepers++; announced = 1 :: else fi;
        doorbell = 1;
        first = 1
      :: else ->
#ifdef WITHOUT_DOORBELL_CHECK
        asleep = 1;
#else
        asleep = doorbell;  /* the futex compares and sleeps in one step */
#endif
        if
        :: !asleep
#ifndef WITHOUT_BOUNDED_SLEEP
        :: first && flag == buffered -> asleep = 0  /* it outlasts a store in flight */
#endif
        fi;
        first = 0
      fi
    od;
    if :: announced -> doorbell = 0; sleepers--; announced = 0 :: else fi;
    seen = round
  }
}

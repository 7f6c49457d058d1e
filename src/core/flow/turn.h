/* A looper's loop: what Android's MessageQueue.next() decides. */
#pragma once
#include "core/looper/looper.h"

/* Lets a runnable looper do about @budget of work. It then goes to the back of the line if it has
 * more to do, sleeps until its next deadline if not, or is freed if it has exited. */
void turn_take(struct looper *looper, uint64_t budget);

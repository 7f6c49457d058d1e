/* A connection's turn: reads once, splits the bytes into lines, and has each carried out. */
#pragma once
#include "daemon/session/conn.h"

/* What one turn reads at most. */
#define INPUT_READ_BYTES (128 * KIB)
/* An unfinished line up to this size moves to the shared buffer for the turn. */
#define INPUT_SMALL_BYTES (4 * KIB)

void input_take_turn(struct conn *conn);
/* Asks the kernel whether the socket has unread bytes. */
bool input_is_waiting(const struct conn *conn);

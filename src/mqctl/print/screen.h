/* Draws `top` with ncurses, and reads its keys. */
#pragma once
#include "mqctl/print/board.h"

struct screen {
    size_t order;        /* which of the ways to sort the rows */
    int first_row;       /* how far it is scrolled */
    const char *path;    /* of the socket */
    const char *trouble; /* why the figures are stale, or NULL */
};

/* Takes over the terminal until the program ends. */
void screen_open(void);
void screen_draw(struct screen *screen, const struct board *board);
/* Handles the keys that have been pressed, and a resize. Returns false if the user quits. */
bool screen_read_keys(struct screen *screen);

/* Draws `top` with ncurses, and reads its keys. */
#pragma once
#include "base/address.h"
#include "mqctl/print/board.h"
#include "mqctl/print/closeup.h"

struct screen {
    size_t order;                 /* which of the ways to sort the rows */
    int first_row;                /* how far it is scrolled */
    int cursor;                   /* the row that Enter opens */
    char looper[ADDRESS_MAX + 1]; /* that row's */
    bool opened;
    int first_line;      /* how far the opened looper is scrolled */
    const char *path;    /* of the socket */
    const char *trouble; /* why the figures are stale, or NULL */
};

/* Takes over the terminal until the program ends. */
void screen_open(void);
void screen_draw(struct screen *screen, const struct board *board, const struct closeup *closeup);

enum key_effect {
    KEY_EFFECT_NONE, /* no key was pressed */
    KEY_EFFECT_REDRAW,
    KEY_EFFECT_NEW_VIEW, /* a looper was opened or closed */
    KEY_EFFECT_QUIT,
};

/* Handles one key, or a resize. Draw before the next, which acts on what is shown. */
enum key_effect screen_read_key(struct screen *screen);

/* The store's part in an upgrade. The database is left as by a crash, with no transaction open, and
 * its directory stays locked. What the disk has yet to take is handed over. */
#pragma once
#include "core/handover.h"
#include "daemon/persist/persist.h"

/* Whether persist_rest() would have to wait for a commit. */
bool persist_is_writing(const struct persist *persist);
/* Waits for the writer, and has it rest until the next persist_flush(). Returns 0, or a negative
 * errno with nothing changed. */
int persist_rest(struct persist *persist);
/* After an upgrade that has failed. */
void persist_resume(struct persist *persist);
/* After the broker, and after persist_rest(). *@persist may be NULL. A reader logs why it fails. */
void hand_persist(struct handover *h, struct persist **persist, const struct persist_setup *setup);
/* A connection's; see persist_note_copy(). */
void hand_stubs(struct handover *h, struct buffer *stubs);

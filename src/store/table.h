/* The store is a few tables of records, each under the id of what it describes. docs/store.md has
 * the format. */
#pragma once

/* The latest format. A database's `user_version` is the first that has all that it has held. */
#define STORE_FORMAT 2
#define STORE_FILE "mqd.db"
/* The folder, beside that, of the latest store that was found damaged. */
#define STORE_ASIDE "damaged"

enum table {
    TABLE_BOOTS,
    TABLE_LOOPERS,
    TABLE_GROUPS,
    TABLE_BARRIERS,
    TABLE_MESSAGES,
    TABLE_PROGRESS,
    /* The same two for messages that are not durable, from a clean stop until the next start. */
    TABLE_PARKED_MESSAGES,
    TABLE_PARKED_PROGRESS,
    TABLES,
};

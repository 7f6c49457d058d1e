#include "daemon/session/zones.h"

#include <errno.h>
#include <sys/eventfd.h>

#include "calendar/zone-load.h"
#include "daemon/os/log.h"

#define STACK_SIZE (256 * KIB)

struct zone_entry {
    struct hash_entry by_name;
    struct list link;
    struct zone *zone; /* NULL until it has been read */
    bool in_use;       /* a schedule may have it, so it stays even without a zone */
    bool wanted;
    bool refuses; /* its reading has just failed, and the posts that waited are told so */

    /* The thread's, during a round. */
    struct zone_entry *next;
    struct zone *fresh;
    int error;
    char cause[CAUSE_MAX];

    struct span name;
    char name_bytes[];
};

static struct zone_entry *find(const struct zones *zones, struct span name)
{
    HASH_FOR_EACH(entry, &zones->by_name, hash_bytes(name, 0), struct zone_entry, by_name.node)
        if (span_equal(entry->name, name))
            return entry;
    return NULL;
}

static struct zone_entry *add(struct zones *zones, struct span name)
{
    struct zone_entry *entry = calloc(1, sizeof(*entry) + name.size);

    if (!entry)
        return NULL;
    entry->name = span_between(entry->name_bytes, span_copy(entry->name_bytes, name));
    entry->by_name.hash = hash_bytes(name, 0);
    hash_add(&zones->by_name, &entry->by_name.node, entry->by_name.hash);
    list_append(&zones->all, &entry->link);
    return entry;
}

static void drop(struct zones *zones, struct zone_entry *entry)
{
    hash_remove(&zones->by_name, &entry->by_name.node, entry->by_name.hash);
    list_unlink(&entry->link);
    free(entry->zone);
    free(entry->fresh);
    free(entry);
}

static void read_entry(struct zone_entry *entry)
{
    entry->error = entry->name.size ? zone_load(&entry->fresh, entry->name, entry->cause)
                                    : zone_load_default(&entry->fresh, entry->cause);
}

/* Puts what was read in force. Returns whether that may move a schedule. */
static bool adopt(struct zone_entry *entry)
{
    if (entry->error) {
        if (entry->zone)
            log_line(LOG_WARNING, "%s; the zone stays as it was last read", entry->cause);
        else if (entry->in_use)
            log_line(LOG_ERR, "%s; its schedules get no further time until a reload finds it",
                     entry->cause);
        return false;
    }
    const bool changed = entry->in_use && !(entry->zone && zone_equal(entry->zone, entry->fresh));
    free(entry->zone);
    entry->zone = entry->fresh;
    entry->fresh = NULL;
    return changed;
}

static void *read_round(void *argument)
{
    struct zones *zones = argument;

    for (struct zone_entry *entry = zones->round; entry; entry = entry->next)
        read_entry(entry);
    zones->finished = true;
    eventfd_write(zones->wake.fd, 1);
    return NULL;
}

static void end_round(struct zones *zones)
{
    bool changed = false;

    for (struct zone_entry *entry = zones->round; entry; entry = entry->next) {
        changed |= adopt(entry);
        entry->refuses = !entry->zone;
    }
    zones->round = NULL;
    zones->rounds++;
    eventfd_write(zones->wake.fd, 1); /* for the next poll */
    zones->done(zones, changed);
}

/* A failure is known for one pass of the loop, so that a zone can be installed and then used. */
static void start_round(struct zones *zones)
{
    pthread_attr_t attributes;

    LIST_FOR_EACH_SAFE(entry, &zones->all, struct zone_entry, link) {
        entry->refuses = false;
        if (entry->wanted) {
            entry->wanted = false;
            entry->next = zones->round;
            zones->round = entry;
        } else if (!entry->zone && !entry->in_use) {
            drop(zones, entry);
        }
    }
    if (!zones->wanted)
        return;
    zones->wanted = false;
    zones->finished = false;

    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    const bool started =
        zones->round && pthread_create(&zones->thread, &attributes, read_round, zones) == 0;
    pthread_attr_destroy(&attributes);
    if (!started) { /* a risk of waiting is better than a refusal */
        read_round(zones);
        end_round(zones);
    }
}

static void on_wake(struct source *source, UNUSED uint32_t events)
{
    struct zones *zones = CONTAINER_OF(source, struct zones, wake);

    eventfd_read(source->fd, &(eventfd_t){ 0 });
    if (!zones->round) {
        start_round(zones);
    } else if (zones->finished) {
        pthread_join(zones->thread, NULL);
        end_round(zones);
    }
}

void zones_init(struct zones *zones, struct loop *loop, zones_done_fn *done)
{
    *zones = (struct zones){ .loop = loop, .done = done, .wake = { -1, on_wake } };
    hash_init(&zones->by_name, hash_of_entry);
    list_init(&zones->all);
}

void zones_deinit(struct zones *zones)
{
    if (zones->round)
        pthread_join(zones->thread, NULL);
    LIST_FOR_EACH_SAFE(entry, &zones->all, struct zone_entry, link)
        drop(zones, entry);
    hash_deinit(&zones->by_name);
    source_close(&zones->wake);
}

/* Asks for one more round. Returns 0 or a negative errno. */
static int want_round(struct zones *zones)
{
    if (zones->wake.fd < 0) {
        int r =
            loop_adopt(zones->loop, &zones->wake, eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), EPOLLIN);
        if (r < 0) {
            source_close(&zones->wake);
            return r;
        }
    }
    zones->wanted = true;
    eventfd_write(zones->wake.fd, 1);
    return 0;
}

int zones_request(struct zones *zones, struct span name, const struct zone **out,
                  char cause[static CAUSE_MAX])
{
    struct zone_entry *entry = find(zones, name);

    if (entry && entry->zone) {
        entry->in_use = true;
        *out = entry->zone;
        return 0;
    }
    if (entry && entry->refuses)
        return cause_set(cause, entry->error == -ENOENT ? -EINVAL : entry->error, "%s",
                         entry->cause);
    if (name.size && zone_check_name(name, cause) < 0)
        return -EINVAL;
    if (!entry && zones->by_name.count >= ZONES_MAX)
        return cause_set(cause, -ENOBUFS, "the daemon holds %d time zones, and takes no more",
                         ZONES_MAX);

    int r = want_round(zones);
    if (r == 0 && !entry && !(entry = add(zones, name)))
        r = -ENOMEM;
    if (r < 0)
        return cause_set(cause, r, "cannot read a time zone: %s", strerror(-r));
    entry->wanted = true;
    return -EAGAIN;
}

const struct zone *zones_inherit(struct zones *zones, struct span name, struct zone *last)
{
    struct zone_entry *entry = find(zones, name) ? NULL : add(zones, name);

    if (!entry) {
        free(last);
        return NULL;
    }
    entry->zone = last;
    entry->in_use = true;
    read_entry(entry);
    adopt(entry);
    return entry->zone;
}

const struct zone *zones_get(struct zones *zones, struct span name)
{
    struct zone_entry *entry = find(zones, name);

    if (!entry)
        return zones_inherit(zones, name, NULL);
    entry->in_use = true;
    return entry->zone;
}

struct span zones_next_name(const struct zones *zones, struct span previous)
{
    const struct list *link = previous.data ? &find(zones, previous)->link : &zones->all;

    for (struct zone_entry *entry;
         (entry = LIST_ITEM(link->next, &zones->all, struct zone_entry, link)); link = link->next)
        if (entry->zone)
            return entry->name;
    return (struct span){ 0 };
}

void zones_reload(struct zones *zones)
{
    if (list_is_empty(&zones->all))
        return;
    int r = want_round(zones);
    if (r < 0) {
        log_line(LOG_ERR, "cannot read the time zones again: %s", strerror(-r));
        return;
    }
    LIST_FOR_EACH(entry, &zones->all, struct zone_entry, link)
        entry->wanted = true;
    zones->reload_round = zones->rounds + (zones->round ? 2 : 1);
}

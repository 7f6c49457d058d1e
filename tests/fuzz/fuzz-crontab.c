/* Crontabs. An error lies on a line of the file, and an entry has all that running it needs. */
#include <errno.h>

#include "calendar/crontab.h"
#include "calendar/invariants.h"

static void check_entry(const struct crontab *crontab, const struct crontab_entry *entry)
{
    const char *zone = crontab_variable(crontab, entry, "CRON_TZ");
    const size_t input_size = strlen(entry->input);
    char cause[CAUSE_MAX];
    struct cron_rule rule;
    const int r = cron_rule_parse(&rule, span_of(entry->rule_text), cause);

    assert(r == (entry->kind == CRONTAB_TIMED ? 0
                 : entry->kind == CRONTAB_OFF ? -ERANGE
                                              : -EINVAL));
    assert(*entry->command && !strchr(entry->command, '\n'));
    assert(input_size == 0 || entry->input[input_size - 1] == '\n');
    assert(entry->variable_count <= crontab->variable_count);
    assert(entry->zone == (zone && *zone ? zone : NULL));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    CLEANUP(crontab_freep) struct crontab *crontab = NULL;
    struct crontab_error error;
    size_t lines = 1;

    for (size_t i = 0; i < size; i++)
        lines += data[i] == '\n';
    if (crontab_parse(&crontab, (struct span){ (const char *)data, size }, NULL, &error) < 0) {
        assert(error.line >= 1 && error.line <= lines);
        check_cause(error.cause);
        return 0;
    }
    assert(crontab->entry_count + crontab->variable_count <= lines);
    for (size_t i = 0; i < crontab->entry_count; i++)
        check_entry(crontab, &crontab->entries[i]);
    for (size_t i = 0; i < crontab->variable_count; i++)
        assert(strchr(crontab->variables[i], '=') > crontab->variables[i]);
    return 0;
}

/* The configuration: an error names its place, and what is accepted is fit to be applied. */
#include <errno.h>

#include "base/address.h"
#include "base/macros.h"
#include "base/utf8.h"
#include "config/load.h"
#include "fuzz/fuzz.h"

static void check_report(const char *text)
{
    assert(span_starts_with(span_of(text), SPAN("mqd.conf:")));
    for (; *text; text++)
        assert((unsigned char)*text >= ' ' || *text == '\t');
}

static bool is_duration(int64_t ns)
{
    return ns >= 0 && ns <= DURATION_MAX_NS;
}

static bool is_address(const char *string, enum address_kind kind)
{
    struct span text = span_of(string);

    /* Writing a bare looper out may have taken it past the limit. */
    if (kind == ADDRESS_PATTERN && text.size > ADDRESS_MAX && !strcmp(strchr(string, '/'), "/**"))
        text = address_looper(text);
    return utf8_valid_size(text) == text.size && !address_check(text, kind);
}

static void check_sections(const struct config *config)
{
    for (size_t i = 0; i < config->looper_count; i++) {
        const struct config_looper *looper = &config->loopers[i];
        assert(is_address(looper->name, ADDRESS_LOOPER));
        assert(config_find_looper(config, span_of(looper->name)) == looper);
        assert(is_duration(looper->settings.ttl_ns));
    }
    for (size_t i = 0; i < config->group_count; i++) {
        const struct config_group *group = &config->groups[i];
        assert(is_address(group->pattern, ADDRESS_PATTERN) && strchr(group->pattern, '/'));
        assert(group->name[0] && strlen(group->name) <= UINT8_MAX);
        assert(group->settings.max_attempts >= 0 && group->settings.max_attempts <= UINT32_MAX);
        assert(group->settings.rate >= 0 && group->settings.per_ns > 0);
        assert(group->settings.jitter >= 0 && group->settings.jitter <= SHARE_WHOLE);
        assert(is_duration(group->settings.backoff_ns));
        assert(is_duration(group->settings.max_backoff_ns));
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    CLEANUP(config_freep) struct config *config = NULL;
    char error[CONFIG_ERROR_MAX];

    int r = config_parse(&config, "mqd.conf", (struct span){ (const char *)data, size },
                         check_report, error);
    if (r < 0) {
        assert(r == -EINVAL && !config);
        check_report(error);
        return 0;
    }
    assert(config->max_line > 0 && config->socket_mode <= 0777);
    assert(is_duration(config->stop_grace_ns));
    check_sections(config);
    return 0;
}

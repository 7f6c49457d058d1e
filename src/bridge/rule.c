#include "bridge/rule.h"

#include <errno.h>

#include "base/utf8.h"

static const char *check(struct span text, enum address_kind kind)
{
    return utf8_valid_size(text) < text.size ? "it is not UTF-8" : address_check(text, kind);
}

int rule_parse(struct rule *rule, bool import, const char *text, struct problem *problem)
{
    const char *equals = import ? strrchr(text, '=') : NULL;
    struct span pattern = equals ? span_between(text, equals) : span_of(text);
    struct span looper = equals ? span_of(equals + 1) : address_looper(pattern);
    char scratch[PATTERN_MAX];

    const char *cause = check(pattern, ADDRESS_PATTERN);
    if (cause)
        return problem_set(problem, -EINVAL, "bad pattern: %s", cause);
    cause = check(looper, ADDRESS_LOOPER);
    if (cause)
        return problem_set(problem, -EINVAL, "bad looper after '=': %s", cause);

    rule->import = import;
    *span_copy(rule->pattern, pattern_expand(pattern, scratch)) = '\0';
    *span_copy(rule->looper, looper) = '\0';
    return 0;
}

/* Whether some local address belongs to both. */
static bool meet_locally(const struct rule *a, const struct rule *b)
{
    /* An import may rename the looper, so compare the patterns from their first '/' on. */
    return strcmp(a->looper, b->looper) == 0 &&
           patterns_overlap(span_of(strchr(a->pattern, '/')), span_of(strchr(b->pattern, '/')));
}

int rule_check_pair(const struct rule *a, const struct rule *b, struct problem *problem)
{
    const struct rule *in = a->import ? a : b, *out = a->import ? b : a;

    if (!meet_locally(a, b))
        return 0;
    if (a->import != b->import)
        return problem_set(problem, -EINVAL,
                           "--import '%s' and --export '%s' would loop: what is imported would be "
                           "exported again. Import into another looper, as in '%s=LOOPER'",
                           in->pattern, out->pattern, in->pattern);
    if (!patterns_overlap(span_of(a->pattern), span_of(b->pattern)))
        return 0;
    return problem_set(problem, -EINVAL, "the %s '%s' and '%s' overlap: a message would go twice",
                       a->import ? "imports" : "exports", a->pattern, b->pattern);
}

/* What an address is, and the three ways of matching one against a naive matcher. */
#include <stdio.h>

#include "base/expect.h"
#include "core/looper/trie.h"

#define DEPTH 4
#define NAMES_MAX 512

struct names {
    char texts[NAMES_MAX][24];
    size_t count;
};

static bool naive_matches(const char *pattern, const char *address)
{
    if (strcmp(pattern, "**") == 0)
        return *address;
    if (*pattern == '*')
        return naive_matches(pattern + 1, strchrnul(address, '/'));
    return *pattern == *address && (!*pattern || naive_matches(pattern + 1, address + 1));
}

/* Adds all that start with @prefix and have up to @depth more segments. */
static void enumerate(struct names *names, const char *prefix, int depth, bool wildcards)
{
    static const char *const segments[] = { "a", "ab", "*", "**" };

    for (size_t i = 0; depth && i < (wildcards ? 4U : 2U); i++) {
        char text[24];
        snprintf(text, sizeof(text), "%.16s/%s", prefix, segments[i]);
        memcpy(names->texts[names->count++], text, sizeof(text));
        if (i < 3)
            enumerate(names, text, depth - 1, wildcards);
    }
}

static struct names addresses, patterns;

static void enumerate_all(void)
{
    enumerate(&addresses, "l", DEPTH + 1, false);
    enumerate(&patterns, "l", DEPTH, true);
}

START_TEST(each_kind_takes_only_its_own)
{
    static const struct {
        const char *text;
        bool as[3]; /* a looper, a topic, a pattern */
    } cases[] = {
        { "a", { 1, 0, 1 } },     { "a/b", { 0, 1, 1 } },    { "é/~/.", { 0, 1, 1 } },
        { "a/*/c", { 0, 0, 1 } }, { "a/*/**", { 0, 0, 1 } }, { "", { 0 } },
        { "*", { 0 } },           { "**", { 0 } },           { "*/b", { 0 } },
        { "a/", { 0 } },          { "/b", { 0 } },           { "a//b", { 0 } },
        { "a/b*", { 0 } },        { "a/***", { 0 } },        { "a/**/c", { 0 } },
        { "a/**/", { 0 } },       { "a b", { 0 } },          { "a/b\x1f", { 0 } },
        { "a/\x7f", { 0 } },
    };

    for (size_t i = 0; i < ARRAY_LEN(cases); i++)
        for (enum address_kind kind = 0; kind <= ADDRESS_PATTERN; kind++)
            EXPECT(!address_check(span_of(cases[i].text), kind) == cases[i].as[kind],
                   "\"%s\" as %d", cases[i].text, kind);
}
END_TEST

START_TEST(the_longest_looper_can_be_written_out)
{
    char text[ADDRESS_MAX + 1], scratch[PATTERN_MAX];

    memset(text, 'a', sizeof(text));
    ck_assert_ptr_nonnull(address_check((struct span){ text, ADDRESS_MAX + 1 }, ADDRESS_LOOPER));
    ck_assert_ptr_null(address_check((struct span){ text, ADDRESS_MAX }, ADDRESS_LOOPER));
    struct span pattern = pattern_expand((struct span){ text, ADDRESS_MAX }, scratch);
    ck_assert(span_equal(span_skip(pattern, ADDRESS_MAX), SPAN("/**")));
    ck_assert(span_equal(pattern_expand(SPAN("a/*"), scratch), SPAN("a/*")));
}
END_TEST

START_TEST(patterns_match_as_the_naive_matcher_has_it)
{
    enumerate_all();
    for (size_t p = 0; p < patterns.count; p++) {
        for (size_t a = 0; a < addresses.count; a++) {
            const char *pattern = patterns.texts[p], *address = addresses.texts[a];
            EXPECT(pattern_matches(span_of(pattern), span_of(address)) ==
                       naive_matches(pattern, address),
                   "%s and %s", pattern, address);
        }
    }
    ck_assert(pattern_matches(SPAN("l"), SPAN("l/a/b")));
    ck_assert(!pattern_matches(SPAN("l/**"), SPAN("ll/a")));
}
END_TEST

START_TEST(patterns_overlap_if_an_address_matches_both)
{
    enumerate_all();
    for (size_t p = 0; p < patterns.count; p++) {
        for (size_t q = 0; q < patterns.count; q++) {
            const char *left = patterns.texts[p], *right = patterns.texts[q];
            bool shared = false;
            for (size_t a = 0; a < addresses.count && !shared; a++)
                shared = naive_matches(left, addresses.texts[a]) &&
                         naive_matches(right, addresses.texts[a]);
            EXPECT(patterns_overlap(span_of(left), span_of(right)) == shared, "%s and %s", left,
                   right);
        }
    }
}
END_TEST

/* The trie never looks into a route or a topic, so their texts can stand for them. */
struct search {
    const char *address;
    size_t found;
};

static void on_route(void *route, void *context)
{
    struct search *search = context;

    EXPECT(naive_matches((const char *)route, search->address), "%s", search->address);
    search->found++;
}

static void check_routes(struct forest *forest, const struct node *node)
{
    struct search search = { (const char *)node->topic, 0 };
    size_t wanted = 0;

    trie_match(forest, node, on_route, &search);
    for (size_t p = 0; p < patterns.count; p++)
        wanted += naive_matches(patterns.texts[p], search.address);
    EXPECT(search.found == wanted, "%s", search.address);
}

static void check_topics(const struct forest *forest, const struct node *root, const char *text)
{
    struct trie_pattern pattern;
    size_t found = 0, wanted = 0;

    trie_pattern_init(&pattern, span_of(text));
    for (const struct node *node = root; node; node = trie_next(forest, &pattern, node)) {
        const char *address = (const char *)trie_topic(&pattern, node);
        EXPECT(!address || naive_matches(text, address), "%s", text);
        found += address != NULL;
    }
    for (size_t a = 0; a < addresses.count; a++)
        wanted += naive_matches(text, addresses.texts[a]);
    EXPECT(found == wanted, "%s", text);
}

START_TEST(the_trie_matches_both_ways)
{
    static struct node *topics[NAMES_MAX], *routes[NAMES_MAX];
    struct node *root = trie_new();
    uint64_t work = 0;
    struct forest forest = { .seed = 1, .work = &work };

    enumerate_all();
    hash_init(&forest.nodes, hash_of_entry);
    hash_init(&forest.namesakes, hash_of_entry);
    for (size_t a = 0; a < addresses.count; a++) {
        topics[a] = trie_obtain(&forest, root, span_of(addresses.texts[a]));
        topics[a]->topic = (void *)addresses.texts[a];
    }
    for (size_t p = 0; p < patterns.count; p++) {
        routes[p] = trie_obtain(&forest, root, span_of(patterns.texts[p]));
        routes[p]->takers = (void *)patterns.texts[p];
    }
    for (size_t a = 0; a < addresses.count; a++)
        check_routes(&forest, topics[a]);
    for (size_t p = 0; p < patterns.count; p++)
        check_topics(&forest, root, patterns.texts[p]);

    for (size_t i = 0; i < NAMES_MAX; i++) {
        trie_release(&forest, topics[i]);
        trie_release(&forest, routes[i]);
    }
    ck_assert_uint_eq(forest.nodes.count, 0);
    trie_release(&forest, root);
    hash_deinit(&forest.nodes);
    hash_deinit(&forest.namesakes);
}
END_TEST

TEST_SUITE("address", each_kind_takes_only_its_own, the_longest_looper_can_be_written_out,
           patterns_match_as_the_naive_matcher_has_it, patterns_overlap_if_an_address_matches_both,
           the_trie_matches_both_ways)

#include <errno.h>

#include "calendar/crontab.h"
#include "calendar/helpers.h"

static bool is_user(const char *name)
{
    return strcmp(name, "www-data") == 0 || strcmp(name, "mail") == 0;
}

static void undo(void *crontab)
{
    crontab_free(crontab);
}

static const struct crontab *crontab_of(const char *text)
{
    struct crontab_error error;
    struct crontab *crontab;

    ck_assert_msg(crontab_parse(&crontab, span_of(text), is_user, &error) == 0, "%s", error.cause);
    scratch_defer(undo, crontab);
    return crontab;
}

START_TEST(a_file_reads_the_same_however_it_was_saved)
{
    static const char *const texts[] = {
        "# 100% a comment\n\n30 3 * * Mon a b=c # d\n@reboot e\n",
        "\xef\xbb\xbf  # x\r\n \t\r\n\t30 3 * * Mon \t a b=c # d\r\n@Reboot\te",
    };

    for (size_t i = 0; i < ARRAY_LEN(texts); i++) {
        const struct crontab *crontab = crontab_of(texts[i]);
        const struct crontab_entry *entries = crontab->entries;

        ck_assert_uint_eq(crontab->entry_count, 2);
        ck_assert_uint_eq(crontab->variable_count + crontab->warning_count, 0);
        ck_assert(entries[0].line == 3 && entries[0].kind == CRONTAB_TIMED);
        ck_assert_uint_eq(entries[0].rule.hours, 1 << 3);
        ck_assert_str_eq(entries[0].rule_text, "30 3 * * Mon");
        ck_assert_str_eq(entries[0].command, "a b=c # d");
        ck_assert(entries[1].line == 4 && entries[1].kind == CRONTAB_REBOOT);
        ck_assert_str_eq(entries[1].command, "e");
    }
    ck_assert_uint_eq(crontab_of("")->entry_count, 0);
}

START_TEST(a_percent_sign_begins_the_input)
{
    static const char *const cases[][3] = {
        { "date +\\%F", "date +%F", "" },
        { "cat%", "cat", "" },
        { "cat%%", "cat", "\n" },
        { "cat %a%%b", "cat ", "a\n\nb\n" },
        { "cat%5\\% \\n%", "cat", "5% \\n\n" },
        { "echo \\n\\\\%a\\", "echo \\n\\\\", "a\\\n" },
    };

    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        const struct crontab *crontab = crontab_of(scratch_printf("@daily %s", cases[i][0]));
        ck_assert_str_eq(crontab->entries[0].command, cases[i][1]);
        ck_assert_str_eq(crontab->entries[0].input, cases[i][2]);
    }
}

START_TEST(a_value_keeps_blanks_only_inside_or_in_quotes)
{
    static const char *const cases[][2] = {
        { " A \t= two  words \r", "A=two  words" },
        { "A=\" b \" ", "A= b " },
        { "A = '\"'", "A=\"" },
        { "A=it's $B=5% # c", "A=it's $B=5% # c" },
        { "A=", "A=" },
        { "A=''", "A=" },
        { "'A B' = c", "A B=c" },
    };

    for (size_t i = 0; i < ARRAY_LEN(cases); i++)
        ck_assert_str_eq(crontab_of(cases[i][0])->variables[0], cases[i][1]);
}

START_TEST(variables_and_zones_hold_for_the_lines_below)
{
    const struct crontab *crontab =
        crontab_of("@daily a\nA=1\nAB=2\nCRON_TZ=Asia/Tokyo\n@daily b\nA=3\nCRON_TZ=\n@daily c\n"
                   "CRON_TZ=Unused\n");
    const struct crontab_entry *entries = crontab->entries;

    ck_assert_pstr_eq(crontab_variable(crontab, &entries[0], "A"), NULL);
    ck_assert_pstr_eq(crontab_variable(crontab, &entries[1], "A"), "1");
    ck_assert_pstr_eq(crontab_variable(crontab, &entries[2], "A"), "3");
    ck_assert(!entries[0].zone && !entries[2].zone);
    ck_assert_str_eq(entries[1].zone, "Asia/Tokyo");
    ck_assert_uint_eq(crontab->zone_count, 2);
    ck_assert_ptr_eq(crontab->zones[0].text, entries[1].zone);
    ck_assert_uint_eq(crontab->zones[1].line, 9);
}

START_TEST(what_may_surprise_gets_a_warning)
{
    const struct crontab *crontab =
        crontab_of("MAILTO=a\n0 0 31 2 * off\n17 * * * * root cd /\n@daily www-data php x\n"
                   "MAILTO=b\n@daily mail -s x\n@daily mail\n@daily php /x\n");
    static const char *const words[] = { "MAILTO", "never matches", "a user", "a user" };

    ck_assert_uint_eq(crontab->warning_count, ARRAY_LEN(words));
    for (size_t i = 0; i < ARRAY_LEN(words); i++) {
        ck_assert_uint_eq(crontab->warnings[i].line, i + 1);
        ASSERT_SAYS(crontab->warnings[i].text, words[i]);
    }
    ck_assert_int_eq(crontab->entries[0].kind, CRONTAB_OFF);
}

START_TEST(a_percent_sign_that_cuts_the_command_short_gets_a_warning)
{
    static const char *const cut[] = { "date +%F", "tar cf $(date -d now%s).tar", "printf 'a%s' b",
                                       "echo \"it's 5% more\"", "echo `date '+x%F'`" };
    static const char *const meant[] = { "date +\\%F", "mail -s \"it's\" ann%Hello",
                                         "(cat)%a",    "grep \\\"%a",
                                         "echo '",     "grep '\\'%a" };

    for (size_t i = 0; i < ARRAY_LEN(cut); i++) {
        const struct crontab *crontab = crontab_of(scratch_printf("@daily %s", cut[i]));
        ck_assert_msg(crontab->warning_count == 1, "%s", cut[i]);
        ASSERT_SAYS(crontab->warnings[0].text, "write \\%");
    }
    for (size_t i = 0; i < ARRAY_LEN(meant); i++)
        ck_assert_msg(!crontab_of(scratch_printf("@daily %s", meant[i]))->warning_count, "%s",
                      meant[i]);
}

static void expect_error(struct span text, size_t line, const char *words)
{
    struct crontab_error error;
    struct crontab *crontab;

    ck_assert_msg(crontab_parse(&crontab, text, NULL, &error) == -EINVAL, "%s", text.data);
    ck_assert_uint_eq(error.line, line);
    ASSERT_SAYS(error.cause, words);
}

START_TEST(an_error_has_its_line_and_cause)
{
    const char *const cases[][2] = {
        { "0 25 * * * true", "hour" },
        { "0 3 * * true", "day of week" },
        { "0 3 *", "five fields" },
        { "0 3 * * * ", "no command" },
        { "@reboot %a", "no command" },
        { "0 0 12 * * * true", "a field too many" },
        { "0 0 12 * * 1-5 true", "a field too many" },
        { scratch_printf("0%s 0 * * * true", scratch_repeat(",0", 508)), "longer than 1024" },
        { "@nightly true", "@nightly" },
        { "export A=b", "neither NAME = value" },
        { "=b", "needs a name" },
        { "A='b", "no closing quote" },
        { "A=\"b\" # c", "after its closing quote" },
    };

    for (size_t i = 0; i < ARRAY_LEN(cases); i++)
        expect_error(span_of(scratch_printf("A=b\n\n@daily a\n%s\n@daily b\n", cases[i][0])), 4,
                     cases[i][1]);
    expect_error(SPAN("\xff\xfe#\0\n\0"), 1, "NUL");
    expect_error(SPAN("# a\r@daily b\r"), 1, "CR alone");
}

START_TEST(entries_share_their_variables)
{
    const struct crontab *crontab = crontab_of(scratch_repeat("A=\n@daily a%b\n", 50000));

    ck_assert_uint_eq(crontab->variable_count, 50000);
    ck_assert_uint_eq(crontab->entries[49999].variable_count, 50000);
    ck_assert_str_eq(crontab->entries[49999].input, "b\n");
}

TEST_SUITE("crontab", a_file_reads_the_same_however_it_was_saved, a_percent_sign_begins_the_input,
           a_value_keeps_blanks_only_inside_or_in_quotes,
           variables_and_zones_hold_for_the_lines_below, what_may_surprise_gets_a_warning,
           a_percent_sign_that_cuts_the_command_short_gets_a_warning,
           an_error_has_its_line_and_cause, entries_share_their_variables)

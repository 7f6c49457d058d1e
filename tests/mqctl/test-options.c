/* Options are named by strings, so this checks in the commands' tables what the compiler cannot. */
#include "mqctl/commands/all.h"
#include "mqctl/run.h"
#include "proto/field.h"
#include "schema/settings.h"

static void for_each_option(void (*check)(const struct command *, const struct option *))
{
    const struct option *option;

    for (const struct command_entry *entry = all_commands; entry->command; entry++)
        for (size_t i = 0; (option = command_option(entry->command, i)); i++)
            check(entry->command, option);
}

static const struct option *first_called(const char *name)
{
    const struct option *option = NULL;

    for (const struct command_entry *entry = all_commands; entry->command && !option; entry++)
        option = command_find_option(entry->command, span_of(name));
    return option;
}

static bool takes(const struct command *command, const char *name)
{
    const struct option *option;

    for (size_t i = 0; (option = command_option(command, i)); i++)
        if (option_answers_to(option, span_of(name)))
            return true;
    return false;
}

static void check_row(const struct command *command, const struct option *option)
{
    const char *name = option->name;
    char *others = scratch_printf("%s %s", option->needs ? option->needs : "",
                                  option->excludes ? option->excludes : "");

    ck_assert_msg(strlen(name) <= OPTION_NAME_MAX && option->help, "--%s", name);
    ck_assert_msg(command_find_option(command, span_of(name)) == option, "two --%s", name);
    ck_assert_msg(first_called(name)->kind == option->kind, "--%s has two kinds", name);
    ck_assert_msg(option->kind != VALUE_INTEGER || option->min < option->max, "--%s", name);
    for (char *other; (other = strsep(&others, " "));)
        ck_assert_msg(!*other || takes(command, other), "%s has no --%s", command->name, other);
}

START_TEST(every_row_is_whole_and_agrees_with_the_others)
{
    for_each_option(check_row);
}

static bool has_row(const struct field_set *set, const char *name)
{
    for (unsigned row = 0; row < set->count; row++)
        if (!set->rows[row].internal && strcmp(set->rows[row].name, name) == 0)
            return true;
    return false;
}

static void check_field(UNUSED const struct command *command, const struct option *option)
{
    char room[OPTION_NAME_MAX + 1];
    const char *field = option_field(option, room);
    bool known = !field || has_row(&term_fields, field) || has_row(&looper_fields, field) ||
                 has_row(&group_fields, field);

    for (size_t i = 0; i < FIELDS && !known; i++)
        known = strcmp(request_fields[i].name, field) == 0;
    ck_assert_msg(known, "--%s would send the unknown field %s", option->name, field);
}

START_TEST(every_field_that_is_sent_is_the_protocols)
{
    for_each_option(check_field);
}

START_TEST(every_row_of_the_schema_has_its_option)
{
    const struct field_set *sets[] = { &term_fields, &looper_fields, &group_fields };

    for (size_t i = 0; i < ARRAY_LEN(sets); i++) {
        const struct command_entry *entry = all_commands;

        while (entry->command && entry->command->rows != sets[i])
            entry++;
        ck_assert_ptr_nonnull(entry->command);
        for (const struct field *row = sets[i]->rows; row < sets[i]->rows + sets[i]->count; row++)
            ck_assert_msg(takes(entry->command, row->name) != row->internal, "%s", row->name);
    }
    ck_assert_str_eq(first_called("if-pending")->value, request_fields[FIELD_IF_PENDING].choices);
}

START_TEST(the_source_asks_only_for_options_that_exist)
{
    const char *search = "grep -rhozP 'args_(has|text|number)\\([^,;]+,\\s+\"\\K[^\"]+' src/mqctl";
    char *names = process_output(
        ENDS(0, PROCESS_START(SHELL(scratch_printf("%s | tr '\\0' '\\n'", search)))));

    ASSERT_CONTAINS(names, "job-timeout\n");
    for (char *name; *(name = strsep(&names, "\n"));)
        ck_assert_msg(first_called(name), "no command has --%s", name);
}

TEST_SUITE("options", every_row_is_whole_and_agrees_with_the_others,
           every_field_that_is_sent_is_the_protocols, every_row_of_the_schema_has_its_option,
           the_source_asks_only_for_options_that_exist)

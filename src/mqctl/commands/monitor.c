/* `mqctl monitor`: a line for each trace. */
#include "mqctl/daemon/connection.h"
#include "mqctl/print/trace.h"
#include "mqctl/text/words.h"

static int run_monitor(const struct args *args)
{
    CONNECTION conn = connection_open(args, MQD_RECONNECT);
    struct record trace;

    connection_begin(&conn, "monitor");
    connection_call(&conn);
    for (const struct mqd_event *event; (event = connection_next(&conn));) {
        enum mqd_kind kind = mqd_event_kind(event);
        bool echoed = connection_echo(&conn, event);
        if (kind == MQD_ENDED)
            connection_fail(&conn, event);
        if (kind == MQD_GAP)
            say("missed %s by falling behind",
                words_count(mqd_get_int(event, "missed"), "line", "lines").text);
        if (kind == MQD_TRACE && !echoed && record_parse(&trace, event_line(event)))
            print_trace(&trace, NULL);
    }
    return STATUS_DONE;
}

const struct command command_monitor = {
    .name = "monitor",
    .usage = "[PATTERN]",
    .summary = "follow what happens, line by line",
    .about = "Prints each post, delivery, failure and barrier. It consumes nothing.",
    .examples = "mqctl monitor\n"
                "mqctl monitor 'mail/**'",
    .operands = { OPERAND_PATTERN },
    .flags = COMMAND_OPERAND_OPTIONAL,
    .run = run_monitor,
};

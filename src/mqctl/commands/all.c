#include "mqctl/commands/all.h"

extern const struct command command_announce, command_get, command_reschedule, command_scan,
    command_upgrade, command_barrier, command_clock, command_create, command_cron, command_dead,
    command_dump, command_groups, command_has, command_idle, command_list, command_monitor,
    command_pause, command_ping, command_post, command_purge, command_quit, command_reload,
    command_remove, command_resume, command_retry, command_schedules, command_stats, command_status,
    command_sub, command_top, command_unbarrier, command_ungroup, command_watch, command_work;

const struct command_entry all_commands[] = {
    { .command = &command_post, .heading = "Messages" },
    { .command = &command_sub },
    { .command = &command_remove },
    { .command = &command_reschedule },
    { .command = &command_has },
    { .command = &command_watch },

    { .command = &command_get, .heading = "Current values" },
    { .command = &command_announce },
    { .command = &command_work, .heading = "Work queues" },
    { .command = &command_groups },
    { .command = &command_dead },
    { .command = &command_retry },
    { .command = &command_purge },
    { .command = &command_ungroup },
    { .command = &command_schedules, .heading = "Schedules" },
    { .command = &command_cron },
    { .command = &command_barrier, .heading = "Holding and waiting" },
    { .command = &command_unbarrier },
    { .command = &command_pause },
    { .command = &command_resume },
    { .command = &command_idle },
    { .command = &command_create, .heading = "Loopers" },
    { .command = &command_quit },
    { .command = &command_list, .heading = "Looking in" },
    { .command = &command_status },
    { .command = &command_dump },
    { .command = &command_scan },
    { .command = &command_monitor },
#ifndef WITHOUT_NCURSES
    { .command = &command_top },
#endif
    { .command = &command_stats, .heading = "The daemon" },
    { .command = &command_ping },
    { .command = &command_reload },
    { .command = &command_upgrade },
    { .command = &command_clock },
    { 0 },
};

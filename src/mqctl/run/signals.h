/* Signals, turned into input for a poll loop. */
#pragma once
#include <stdbool.h>

/* Catches each of @numbers, which ends with 0. One that was ignored when the program started, as
 * under nohup, stays so; SIGCHLD is always caught. */
void signals_catch(const int *numbers);
/* From now on, a caught signal takes its default effect if the program is still there after
 * @seconds, so that a blocked write can't keep it alive. */
void signals_insist(unsigned seconds);

/* Has signals_take() return @number, caught or not. Only after signals_catch(). */
void signals_post(int number);

/* Readable while there is a signal to take; -1 if none are caught. */
int signals_fd(void);
/* Returns the next signal that has arrived, or 0. */
int signals_take(void);
/* Whether the latest signal @number came from a key, and so went to our whole process group. */
bool signals_from_terminal(int number);

/* Lets the caught signal @number, which stops a process, take its effect. Returns on SIGCONT. */
void signals_stop(int number);

/* Gives the caught signals their default effect again. */
void signals_uncatch(void);

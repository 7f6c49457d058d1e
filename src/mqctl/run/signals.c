#include "mqctl/run/signals.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

#include "mqctl/print/output.h"

static int ends[2] = { -1, -1 };
static sigset_t caught;
static volatile sig_atomic_t patience_s, first_signal;
static volatile sig_atomic_t from_kernel[NSIG];

static void handle_with(int number, void (*handler)(int, siginfo_t *, void *))
{
    sigaction(number,
              &(struct sigaction){ .sa_sigaction = handler, .sa_flags = SA_RESTART | SA_SIGINFO },
              NULL);
}

void signals_post(int number)
{
    /* A full pipe has enough in it to wake the loop. */
    UNUSED ssize_t written = write(ends[1], &(unsigned char){ (unsigned char)number }, 1);
}

static void on_signal(int number, siginfo_t *info, UNUSED void *context)
{
    int saved = errno;

    from_kernel[number] = info->si_code == SI_KERNEL;
    signals_post(number);
    if (patience_s && !first_signal) {
        first_signal = number;
        alarm((unsigned)patience_s);
    }
    errno = saved;
}

static void on_alarm(UNUSED int number, UNUSED siginfo_t *info, UNUSED void *context)
{
    signal(first_signal, SIG_DFL);
    raise(first_signal);
}

void signals_catch(const int *numbers)
{
    if (ends[0] < 0 && pipe2(ends, O_CLOEXEC | O_NONBLOCK) < 0)
        die(STATUS_NO, "cannot make a pipe: %s", strerror(errno));
    for (; *numbers; numbers++) {
        struct sigaction before;
        sigaction(*numbers, NULL, &before);
        if (before.sa_handler == SIG_IGN && *numbers != SIGCHLD)
            continue;
        handle_with(*numbers, on_signal);
        sigaddset(&caught, *numbers);
    }
    sigprocmask(SIG_UNBLOCK, &caught, NULL);
}

void signals_insist(unsigned seconds)
{
    handle_with(SIGALRM, on_alarm);
    patience_s = (sig_atomic_t)seconds;
}

int signals_fd(void)
{
    return ends[0];
}

int signals_take(void)
{
    unsigned char number;
    return ends[0] >= 0 && read(ends[0], &number, 1) == 1 ? number : 0;
}

bool signals_from_terminal(int number)
{
    return (number == SIGINT || number == SIGQUIT) && from_kernel[number];
}

void signals_stop(int number)
{
    signal(number, SIG_DFL);
    raise(number);
    handle_with(number, on_signal);
}

void signals_uncatch(void)
{
    for (int number = 1; number < NSIG; number++)
        if (sigismember(&caught, number) == 1)
            signal(number, SIG_DFL);
}

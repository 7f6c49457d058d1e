#include "daemon/os/closer.h"

#include <pthread.h>
#include <signal.h>
#include <time.h>
#include <unistd.h>

#include "base/buffer.h"
#include "base/nanos.h"

/* A signal cuts most waits in close() short. For the rest there is more than one thread. */
#define PATIENCE_NS (5 * NS_PER_MS)
#define THREADS_MAX 8
#define STACK_SIZE (256 * KIB)

/* Not part of the server, as a thread that is stuck may outlive that. */
static struct {
    pthread_mutex_t lock;
    struct buffer queue; /* of ints */
    unsigned threads, closing;
} closer = { .lock = PTHREAD_MUTEX_INITIALIZER };

static void on_interrupt(UNUSED int number)
{
}

/* Has SIGURG interrupt this thread again and again. */
static bool start_interrupts(timer_t *timer)
{
    struct sigevent event = { .sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGURG };
    const struct timespec period = { .tv_nsec = PATIENCE_NS };

    event._sigev_un._tid = gettid(); /* glibc 2.36 has no sigev_notify_thread_id */
    sigaction(SIGURG, &(struct sigaction){ .sa_handler = on_interrupt }, NULL);
    if (timer_create(CLOCK_MONOTONIC, &event, timer) < 0)
        return false;
    timer_settime(*timer, 0, &(struct itimerspec){ period, period }, NULL);
    return true;
}

static void *work(UNUSED void *argument)
{
    timer_t timer;
    bool interrupting = start_interrupts(&timer);

    pthread_mutex_lock(&closer.lock);
    while (buffer_size(&closer.queue)) {
        int fd;
        memcpy(&fd, buffer_span(&closer.queue).data, sizeof(fd));
        buffer_consume(&closer.queue, sizeof(fd));
        closer.closing++;
        pthread_mutex_unlock(&closer.lock);
        close(fd);
        pthread_mutex_lock(&closer.lock);
        closer.closing--;
    }
    buffer_deinit(&closer.queue);
    closer.threads--;
    pthread_mutex_unlock(&closer.lock);

    if (interrupting)
        timer_delete(timer);
    return NULL;
}

static bool start_thread(void)
{
    pthread_attr_t attributes;
    pthread_t thread;

    pthread_attr_init(&attributes);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    int r = pthread_create(&thread, &attributes, work, NULL);
    pthread_attr_destroy(&attributes);
    return r == 0;
}

void closer_close(int fd)
{
    pthread_mutex_lock(&closer.lock);
    if (closer.closing == closer.threads && closer.threads < THREADS_MAX)
        closer.threads += start_thread();
    if (closer.threads)
        buffer_append(&closer.queue, (struct span){ (const char *)&fd, sizeof(fd) });
    bool queued = closer.threads && !closer.queue.failed;
    closer.queue.failed = false;
    pthread_mutex_unlock(&closer.lock);

    if (!queued) /* without memory, a risk of waiting is better than a leak */
        close(fd);
}

size_t closer_backlog(void)
{
    pthread_mutex_lock(&closer.lock);
    size_t count = buffer_size(&closer.queue) / sizeof(int) + closer.closing;
    pthread_mutex_unlock(&closer.lock);
    return count;
}

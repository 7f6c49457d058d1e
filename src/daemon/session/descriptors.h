/* Descriptors that clients send, from their arrival to the end of their watch; and the daemon's
 * budget of descriptors as a whole. */
#pragma once
#include <sys/socket.h>

#include "daemon/session/service.h"

/* The most that one sendmsg() can carry (the kernel's SCM_MAX_FD), and that may lie unused. */
#define DESCRIPTORS_PER_CONN 253

/* What a connection has sent and not yet used, oldest first. */
struct descriptor_queue {
    struct buffer entries; /* ints: a descriptor, or the error that descriptors_take() gives */
    size_t overflow;       /* behind them, those that there was no room even to list, */
    bool out_of_memory;    /* and why not */
    bool lost;             /* behind those, an unknown number: so no later one has a known turn */
};

int descriptors_init(struct service *service);
/* Whether @user may have one more connection, if @reserve more are allowed than to others. */
bool descriptors_admit_conn(const struct service *service, const struct user *user,
                            uint64_t reserve);

/* Takes over the descriptors that came with @message. */
void descriptors_receive(struct service *service, struct user *user, struct descriptor_queue *queue,
                         struct msghdr *message);
/* Gives the caller the oldest. Or returns -ENOENT if there is none, -EMFILE if it had to be closed
 * for a limit, -ENOMEM if for want of memory, -ELOOP if it was a connection to this daemon, or
 * -ESTALE ever after the kernel has dropped some. */
int descriptors_take(struct descriptor_queue *queue);
void descriptors_release(struct service *service, struct user *user, int fd);
void descriptors_drop_unused(struct service *service, struct user *user,
                             struct descriptor_queue *queue);

/* Starts watching @fd for @watch, which then owns it. Returns 0, -EPERM if it is of a kind that
 * cannot be watched, -ENOMEM, or what else epoll_ctl() says. */
int descriptors_watch(struct service *service, struct handle *watch, int fd);
void descriptors_rearm(struct service *service, const struct handle *watch);
void descriptors_unwatch(struct service *service, const struct handle *watch);

/* Accepts connections, or turns them away with a line that says which limit they met. */
#pragma once
#include "daemon/session/service.h"

struct listener {
    struct service *service;
    struct source source;
    bool readable;
    int spare_fd;           /* given up to answer a client when no descriptor is left */
    int64_t resume_ns;      /* when to try again after accept() failed outright, or NS_NEVER */
    int64_t quiet_until_ns; /* refusals are logged once a minute at most */
};

/* Logs why if it fails. Returns 0 or a negative errno. */
int listener_open(struct listener *listener, const char *path);
/* The same for @fd, which is listening already. */
int listener_adopt(struct listener *listener, int fd);
/* Accepts a few of the clients that wait. */
void listener_run(struct listener *listener);
/* Harmless if it is not open. systemd's socket keeps its waiting clients for the next daemon. */
void listener_close(struct listener *listener);

/* The listening socket: systemd's, or a file of our own. */
#pragma once
#include <stdbool.h>
#include <sys/stat.h>
#include <sys/un.h>

struct config;

struct socket_file {
    struct sockaddr_un address; /* as the kernel knows it, and gives it to clients as their peer */
    char path[sizeof(((struct sockaddr_un *)0)->sun_path)]; /* empty if it is not ours */
    struct stat identity;
};

/* Returns a listening descriptor: the one that systemd passed, or else a new one at @path, with the
 * configured mode and group. If it fails it logs why, and returns a negative errno. */
int socket_open(struct socket_file *file, const char *path, const struct config *config);
/* Gives our own file the configured mode and group. Returns 0 or a negative errno. */
int socket_set_access(const struct socket_file *file, const struct config *config);
/* Removes our own file, unless another has taken its place. */
void socket_unlink(struct socket_file *file);
/* Whether @fd is a client's end of a connection to this socket. */
bool socket_is_client(const struct socket_file *file, int fd);

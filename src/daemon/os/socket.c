#include "daemon/os/socket.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

#include "config/config.h"
#include "daemon/os/log.h"

static int refuse(const char *path, int error, const char *why)
{
    log_line(LOG_ERR, "cannot listen on %s: %s", path, why ? why : strerror(error));
    return -error;
}

static int adopt_activated(struct socket_file *file, int count)
{
    const int fd = SD_LISTEN_FDS_START;
    socklen_t size = sizeof(file->address);

    if (count != 1 || sd_is_socket_unix(fd, SOCK_STREAM, 1, NULL, 0) <= 0)
        return refuse("what systemd passed", EINVAL, "it must be one listening Unix stream socket");
    if (fcntl(fd, F_SETFL, O_NONBLOCK) < 0 ||
        getsockname(fd, (struct sockaddr *)&file->address, &size) < 0)
        return refuse("what systemd passed", errno, NULL);
    return fd;
}

static int new_socket(void)
{
    return socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
}

/* Removes what is at @address if it is a socket that nobody answers on. */
static int clear_stale(const struct sockaddr_un *address)
{
    const char *path = address->sun_path;
    struct stat status;

    if (lstat(path, &status) < 0)
        return errno == ENOENT ? 0 : refuse(path, errno, NULL);
    if (!S_ISSOCK(status.st_mode))
        return refuse(path, EEXIST, "it exists and is not a socket");

    int probe = new_socket();
    if (probe < 0)
        return refuse(path, errno, NULL);
    int error = connect(probe, (const struct sockaddr *)address, sizeof(*address)) < 0 ? errno : 0;
    close(probe);
    if (error == 0 || error == EAGAIN)
        return refuse(path, EADDRINUSE, "another daemon is answering there");
    if (error != ECONNREFUSED)
        return refuse(path, error, NULL);
    return unlink(path) < 0 && errno != ENOENT ? refuse(path, errno, NULL) : 0;
}

static int set_access(const char *path, const struct config *config)
{
    if (config->socket_group != (gid_t)-1 && lchown(path, (uid_t)-1, config->socket_group) < 0)
        return -errno;
    return chmod(path, config->socket_mode) < 0 ? -errno : 0;
}

int socket_set_access(const struct socket_file *file, const struct config *config)
{
    return file->path[0] ? set_access(file->path, config) : 0;
}

/* Sets the socket up under another name, so that it appears ready and with the right mode. */
static int publish(struct socket_file *file, int fd, const char *path, const struct config *config)
{
    const char *draft = file->address.sun_path;

    mode_t mask = umask(0177);
    int r = bind(fd, (struct sockaddr *)&file->address, sizeof(file->address));
    umask(mask);
    if (r < 0)
        return refuse(path, errno, NULL);

    if (listen(fd, INT_MAX) < 0 || set_access(draft, config) < 0 ||
        lstat(draft, &file->identity) < 0 || link(draft, path) < 0)
        r = refuse(path, errno, errno == EPERM ? "it cannot be given to socket_group" : NULL);
    unlink(draft);
    return r;
}

/* Returns the descriptor that holds the lock. Its file must be unlinked before that is closed. */
static int take_lock(const char *lock_path, const char *path)
{
    struct stat status = { 0 };

    int fd = open(lock_path, O_RDONLY | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0600);
    if (fd < 0)
        return refuse(path, errno,
                      errno == EACCES ? "Permission denied; try --user or --socket PATH" : NULL);
    int error = flock(fd, LOCK_EX | LOCK_NB) < 0 || fstat(fd, &status) < 0 ? errno : 0;
    if (status.st_nlink) /* or its last holder has only just finished */
        return fd;
    close(fd);
    if (error == 0 || error == EWOULDBLOCK)
        return refuse(path, EADDRINUSE, "another daemon is starting there");
    return refuse(path, error, NULL);
}

static int replace_stale(struct socket_file *file, const char *path, const struct config *config)
{
    struct sockaddr_un *address = &file->address;
    const size_t size = strlen(path);

    memcpy(address->sun_path, path, size);
    int r = clear_stale(address);
    address->sun_path[MIN(size, sizeof(address->sun_path) - 2)] = '~';
    if (r < 0 || (r = clear_stale(address)) < 0)
        return r;

    int fd = new_socket();
    if (fd < 0)
        return refuse(path, errno, NULL);
    r = publish(file, fd, path, config);
    if (r < 0) {
        close(fd);
        return r;
    }
    memcpy(file->path, path, size);
    return fd;
}

int socket_open(struct socket_file *file, const char *path, const struct config *config)
{
    char lock_path[sizeof(file->address.sun_path) + sizeof("~lock")];

    *file = (struct socket_file){ .address.sun_family = AF_UNIX };
    int count = sd_listen_fds(1);
    if (count != 0)
        return adopt_activated(file, count);
    if (!path[0] || strlen(path) >= sizeof(file->address.sun_path))
        return refuse(path, ENAMETOOLONG, "a socket's path has 1 to 107 bytes");

    /* Or two daemons could find the same socket stale, and the slower remove the other's. */
    snprintf(lock_path, sizeof(lock_path), "%s~lock", path);
    int lock = take_lock(lock_path, path);
    if (lock < 0)
        return lock;
    int fd = replace_stale(file, path, config);
    unlink(lock_path);
    close(lock);
    return fd;
}

void socket_unlink(struct socket_file *file)
{
    struct stat status;

    if (file->path[0] && lstat(file->path, &status) == 0 &&
        status.st_dev == file->identity.st_dev && status.st_ino == file->identity.st_ino)
        unlink(file->path);
    file->path[0] = '\0';
}

bool socket_is_client(const struct socket_file *file, int fd)
{
    struct sockaddr_un peer = { 0 };
    socklen_t size = sizeof(peer);

    return getpeername(fd, (struct sockaddr *)&peer, &size) == 0 &&
           memcmp(&peer, &file->address, sizeof(peer)) == 0;
}

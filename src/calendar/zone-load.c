#include "calendar/zone-load.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/scan.h"

#define DATABASE "/usr/share/zoneinfo"
#define LOCAL_ZONE "/etc/localtime"
/* The largest in tzdata have 4 KiB. */
#define FILE_MAX (64 * KIB)

int zone_check_name(struct span name, char cause[static CAUSE_MAX])
{
    struct span rest = name;
    bool valid = name.size <= ZONE_NAME_MAX;

    do
        valid = valid && !scan_sees(rest, ".") &&
                scan_while(&rest, SCAN_LETTERS SCAN_DIGITS "_+-.").size;
    while (valid && scan_char(&rest, '/'));
    if (!valid || rest.size)
        return cause_set(cause, -EINVAL,
                         "\"%s\" is not the name of a time zone, such as Europe/Berlin or UTC",
                         EXCERPT(name));
    return 0;
}

/* Returns how much of @path it has read into @bytes: nothing, of what is no regular file. */
static ssize_t read_start(const char *path, char bytes[static FILE_MAX])
{
    const int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
    struct stat status;
    ssize_t size = -1;

    if (fd < 0)
        return errno == ENOTDIR ? -ENOENT : -errno;
    if (fstat(fd, &status) == 0)
        size = S_ISREG(status.st_mode) ? read(fd, bytes, FILE_MAX) : 0;
    if (size < 0)
        size = -errno;
    close(fd);
    return size;
}

static int refuse_unread(struct span name, int error, char *cause)
{
    char scratch[64];

    return cause_set(cause, error, "cannot read the time zone \"%s\": %s", EXCERPT(name),
                     strerror_r(-error, scratch, sizeof(scratch)));
}

static int load_file(struct zone **out, const char *path, struct span name, char *cause)
{
    CLEANUP(freep) char *bytes = malloc(FILE_MAX);
    const ssize_t size = bytes ? read_start(path, bytes) : -ENOMEM;
    char problem[CAUSE_MAX];

    if (size < 0)
        return refuse_unread(name, (int)size, cause);
    int r = zone_parse(out, (struct span){ bytes, (size_t)size }, problem);
    return r < 0 ? cause_set(cause, r, "\"%s\" %s", EXCERPT(name), problem) : 0;
}

static int load_utc(struct zone **out, char *cause)
{
    int r = zone_parse_posix(out, SPAN("UTC0"));

    return r < 0 ? refuse_unread(SPAN("UTC"), r, cause) : 0;
}

int zone_load(struct zone **out, struct span name, char cause[static CAUSE_MAX])
{
    const char *folder = getenv("TZDIR");
    char path[PATH_MAX];

    if (zone_check_name(name, cause) < 0)
        return -EINVAL;
    if (span_equal(name, SPAN("UTC")))
        return load_utc(out, cause);
    if (!folder || !*folder)
        folder = DATABASE;
    if (snprintf(path, sizeof(path), "%s/%.*s", folder, SPAN_ARGS(name)) >= PATH_MAX)
        return refuse_unread(name, -ENAMETOOLONG, cause);

    int r = load_file(out, path, name, cause);
    if (r == -ENOENT)
        return cause_set(cause, r, "there is no time zone \"%s\" in %s (letter case matters)",
                         EXCERPT(name), EXCERPT(span_of(folder)));
    return r;
}

int zone_load_default(struct zone **out, char cause[static CAUSE_MAX])
{
    const char *value = getenv("TZ");

    if (!value)
        value = LOCAL_ZONE;
    if (*value == ':')
        value++;
    if (!*value)
        return load_utc(out, cause);

    const struct span name = span_of(value);
    int r = *value == '/' ? load_file(out, value, name, cause) : zone_load(out, name, cause);
    if (r == -ENOENT && strcmp(value, LOCAL_ZONE) == 0)
        return load_utc(out, cause);
    if (r != -ENOENT && r != -EINVAL)
        return r;

    int posix = zone_parse_posix(out, name);
    return posix == -ENOMEM ? refuse_unread(name, posix, cause) : posix < 0 ? r : 0;
}

#include "store/locks.h"

#include <fcntl.h>
#include <sqlite3.h>
#include <stdarg.h>

static int control(int fd, int command, ...)
{
    va_list args;

    /* As in libc's fcntl(), a pointer carries whatever argument there is. */
    va_start(args, command);
    void *argument = va_arg(args, void *);
    va_end(args);

    switch (command) {
    case F_GETLK:
        command = F_OFD_GETLK;
        break;
    case F_SETLK:
        command = F_OFD_SETLK;
        break;
    case F_SETLKW:
        command = F_OFD_SETLKW;
        break;
    default:
        return fcntl(fd, command, argument);
    }
    ((struct flock *)argument)->l_pid = 0; /* the kernel insists, and SQLite leaves it unset */
    return fcntl(fd, command, argument);
}

bool locks_tie_to_descriptors(void)
{
    sqlite3_vfs *vfs = sqlite3_vfs_find("unix");

    return vfs && vfs->iVersion >= 3 && vfs->xSetSystemCall &&
           vfs->xSetSystemCall(vfs, "fcntl", (sqlite3_syscall_ptr)control) == SQLITE_OK;
}

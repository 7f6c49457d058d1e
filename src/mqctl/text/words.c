#include "mqctl/text/words.h"

#include <inttypes.h>
#include <pwd.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

struct words words(const char *format, ...)
{
    struct words out;
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(out.text, sizeof(out.text), format, arguments);
    va_end(arguments);
    return out;
}

static struct words two_units(int64_t count, int64_t per_large, char large, char small)
{
    if (count % per_large == 0)
        return words("%" PRId64 "%c", count / per_large, large);
    return words("%" PRId64 "%c %" PRId64 "%c", count / per_large, large, count % per_large, small);
}

struct words words_duration(int64_t ms)
{
    int64_t seconds = ms / 1000;

    if (seconds == 0)
        return ms ? words("%" PRId64 "ms", ms) : words("0s");
    if (seconds < 60 && ms % 1000 >= 100)
        return words("%" PRId64 ".%" PRId64 "s", seconds, ms % 1000 / 100);
    if (seconds < 60)
        return words("%" PRId64 "s", seconds);
    if (seconds < 3600)
        return two_units(seconds, 60, 'm', 's');
    if (seconds < 86400)
        return two_units(seconds / 60, 60, 'h', 'm');
    return two_units(seconds / 3600, 24, 'd', 'h');
}

struct words words_relative(int64_t when_ms, int64_t now_ms)
{
    if (when_ms == now_ms)
        return words("now");
    return when_ms > now_ms ? words("in %s", words_duration(when_ms - now_ms).text)
                            : words("%s ago", words_duration(now_ms - when_ms).text);
}

struct words words_time(int64_t unix_ms, const char *format)
{
    struct words out = { "" };
    struct tm local;

    if (localtime_r(&(time_t){ (time_t)(unix_ms / 1000) }, &local))
        strftime(out.text, sizeof(out.text), format, &local);
    return out;
}

struct words words_size(int64_t bytes)
{
    const char *unit = "KMGTPE";
    double size = (double)bytes / 1024;

    if (bytes < 1024)
        return words("%" PRId64 " B", bytes);
    for (; size >= 1024; unit++)
        size /= 1024;
    return words("%.1f %ciB", size, *unit);
}

struct words words_compact(double number)
{
    const char *unit = "kMGTPE";

    if (number < 9999.5)
        return words("%.*f", number > 0 && number < 0.95, number);
    for (number /= 1000; number >= 999.5 && unit[1]; unit++)
        number /= 1000;
    return words("%.*f%c", number < 99.95, number, *unit);
}

struct words words_count(int64_t count, const char *one, const char *many)
{
    return words("%" PRId64 " %s", count, count == 1 ? one : many);
}

struct words words_user(int64_t uid)
{
    /* A listing names the same user again and again, and each look-up may go to the network. */
    static int64_t last_uid = -1;
    static struct words last;

    if (uid != last_uid) {
        const struct passwd *user = getpwuid((uid_t)uid);
        last = user ? words("%s", user->pw_name) : words("%" PRId64, uid);
        last_uid = uid;
    }
    return last;
}

struct words words_process(int64_t pid)
{
    char name[32] = "";
    FILE *file = fopen(words("/proc/%" PRId64 "/comm", pid).text, "re");

    if (file) {
        if (fgets(name, sizeof(name), file))
            name[strcspn(name, "\n")] = '\0';
        fclose(file);
    }
    return *name ? words("pid %" PRId64 " (%s)", pid, name) : words("pid %" PRId64, pid);
}

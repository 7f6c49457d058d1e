mqd(8)

# NAME

mqd - message queue daemon

# SYNOPSIS

*mqd* [*--socket* _path_ | *--user*] [_option_...]

# DESCRIPTION

*mqd* keeps named, ordered queues of messages, called loopers, for the processes
of one machine. They talk to it over a Unix socket, with *mqctl*(1), *libmqd*(3)
or the lines of JSON of *mqd-protocol*(7).

It runs in the foreground and needs no configuration, root or systemd. It takes
over a stale socket file, and refuses to start where a daemon is answering or
starting, where the path is not a socket, or where another daemon holds the
state directory. The socket appears only when it accepts connections; until then
mqd uses two files beside it, named by its path with *~* and *~lock* added.

It logs to the journal, with fields, when standard error is the journal, and
otherwise to standard error. Once it is serving, it drops the lines that the log
is not ready for, and says how many once it is. A stop does not wait for that.

# OPTIONS

*--socket* _path_
	Listen at _path_. The socket is the first of: one passed by systemd,
	*--socket*, *--user*, *$MQD_SOCKET*, the configuration's *socket*, and
	_/run/mqd.sock_.

*--user*
	Be one user's daemon: listen at _$XDG\_RUNTIME\_DIR/mqd.sock_ and read that
	user's configuration.

*--config* _file_
	Read _file_, which must exist, in place of the usual *mqd.conf*(5).

*--state-dir* _dir_
	Keep messages across restarts in _dir_, private to the daemon's user. The
	state directory is the first of *--state-dir*, the configuration's
	*state_dir* and *$STATE_DIRECTORY*. With none, everything is in memory and
	durable messages are refused.

*--clock manual*
	Let time stand still until *mqctl clock* moves it, so that tests of long
	delays run at once.

*--log-level* _level_
	Override the configuration's *log_level*.

*--check-config*
	Read the configuration, print its warnings and any error, and exit.

*--help*, *--version*
	Print a summary with examples, or the version, and exit.

# SIGNALS

*SIGTERM*, *SIGINT*
	Stop cleanly: wait up to *stop_grace* for running jobs, save the state and
	exit.

*SIGHUP*
	Read the configuration and the time zones again. Only the log has the result;
	*mqctl reload* waits for it.

# EXIT STATUS

0 after a clean stop or a good *--check-config*, 1 if the configuration is wrong
or the daemon cannot run, and 2 for a usage error.

# UNITS

*mqd.socket*
	Listens at _/run/mqd.sock_ for root and the group *mqd*, and starts the
	service at the first connection.

*mqd.service*
	Runs the daemon as the user *mqd*, in a sandbox with no network. It is
	restarted after a crash, or when it has been silent for 30 seconds.
	*systemctl reload mqd* fails if the configuration is wrong.

*mqd.socket* and *mqd.service* of *systemctl --user*
	Run *mqd --user*, for *mqctl --user*.

*mqd-worker@*_name_*.service*
	Runs *mqctl work* as the user *mqd-worker*, in _/var/lib/mqd-worker/name_. When
	stopped it finishes its running jobs, for up to *TimeoutStopSec=*. After a
	failure, such as a command that is missing, it is started again.

	It reads three variables from _/etc/mqd/workers/name.conf_, an
	*EnvironmentFile=* of *systemd.exec*(5); any others there reach the jobs.

	*PATTERN*: the messages to work on.

	*COMMAND*: the program to run for each, with its arguments. It is split at
	spaces, except within quotes. No shell is involved.

	*OPTIONS*: options for *mqctl work*, if any. They follow *--keep-stderr*.

	systemd removes quotes and backslashes from *COMMAND* and *OPTIONS* twice: as
	it reads the file, and as it splits the value. So put a value that has either
	in single quotes, and double each backslash:

	```
	COMMAND='"/opt/my app/run" --match a\\\\.b'
	```

*mqd-cron@*_user_*.service*
	Runs *mqctl cron* on _/etc/mqd/crontabs/user_ as that user, who must be able to
	read it. The jobs have the Unix group *mqd*, so they can reach the socket, and
	their output goes to the journal. A reload reads the file again, and fails if it
	has an error.

# UPGRADING

*mqctl upgrade* has the daemon execute, in the same process and with the same
arguments, the file that is now at the path it was started from. Links in that
path are followed afresh. Every connection goes on with all that it holds, and
so do the messages, ids, counters and a manual clock. The new program reads the
configuration as at a reload. It needs _/proc_, but neither systemd nor a state
directory.

First the new program is run beside the old one, which goes on serving. It has 5
seconds to show that it accepts the configuration and can read the old one's
state. Any later release can; an earlier one may not. If anything fails before
the new program takes over, the request gets *upgrade_failed* with the cause,
and nothing has changed. A failure after that is a crash, and loses what a crash
does.

Clients see a pause, which grows with the number of connections and messages;
_performance.md_ has figures for plain messages. Ordered jobs, retained values
and schedules take several times as long. The pause begins by finishing the
requests that are in progress, including their wait for the disk, and by writing
out the history. If either takes 5 seconds, the upgrade fails. The pause does
not count against leases, and whatever falls due in it goes out at its end.

During the pause the daemon takes up to twice its memory. The upgrade fails if
that might not fit in the machine, or in its cgroup's limit such as
*MemoryMax=*.

# ENVIRONMENT

*MQD_SOCKET*, *STATE_DIRECTORY*
	See *--socket* and *--state-dir*.

*TZ*
	The time zone of the *cron* rules that name none; by default that of
	_/etc/localtime_.

*TZDIR*
	The database of time zones; by default _/usr/share/zoneinfo_.

# FILES

_/run/mqd.sock_
	The socket.

_/etc/mqd/mqd.conf_
	The configuration. It need not exist.

_$XDG\_CONFIG\_HOME/mqd/mqd.conf_
	The same with *--user*; by default _~/.config/mqd/mqd.conf_.

_/etc/mqd/crontabs_
	The crontabs of *mqd-cron@*.

_/var/lib/mqd_
	The state directory of the system service.

_~/.config/mqd-state_
	That of the user service; from systemd 254 on, _~/.local/state/mqd-state_.

# EXAMPLES

A private daemon for a test:

```
export MQD_SOCKET=$PWD/test.sock
mqd --config /dev/null --clock manual &
```

A worker, in _/etc/mqd/workers/mail.conf_, that *systemctl enable --now
mqd-worker@mail* starts:

```
PATTERN=mail/outgoing
COMMAND=/usr/sbin/sendmail -t
OPTIONS=--jobs 4 --job-timeout 2min
```

# SEE ALSO

*mqctl*(1), *libmqd*(3), *mqd.conf*(5), *mqd-protocol*(7), and _operating.md_ and
_store.md_ in mqd's documentation

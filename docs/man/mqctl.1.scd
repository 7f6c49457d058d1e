mqctl(1)

# NAME

mqctl - post, take and inspect the messages of mqd

# SYNOPSIS

*mqctl* [*--socket* _PATH_ | *--user*] [*--json*] _COMMAND_ ...

# DESCRIPTION

*mqctl* is the command-line client of *mqd*(8). A message is posted to an
_ADDRESS_, _LOOPER_/_TOPIC_, and waits in that looper until it is due and
somebody takes it. In a _PATTERN_, a segment of the topic may be *\** (any one)
or, last, *\*\** (all the rest), and a bare _LOOPER_ matches all its topics.
Quote a pattern that has a star.

*mqd-protocol*(7) defines order, delivery, groups and rights. This page covers
what the commands add to that.

# OPTIONS

Options may stand before or after the arguments, as *--name* _VALUE_ or
*--name=*_VALUE_. After *--*, nothing is an option. Every command takes these:

*--socket* _PATH_
	The daemon's socket. It comes before *--user*, then *$MQD_SOCKET*, then
	_/run/mqd.sock_.

*--user*
	Use your own daemon, at _$XDG_RUNTIME_DIR/mqd.sock_.

*--json*
	Print the daemon's lines as they are: the reply or, from a command that
	waits for events, the events. *quit* prints both, and *top* a *stats*
	reply at each interval. A refusal is printed too.

*-h*, *--help*
	Show the command's help, with examples, as *mqctl help* _COMMAND_ does.

*--version*
	Show the version.

# ARGUMENTS

## Bodies

A valid JSON object or array is sent as JSON, with only its line breaks turned
into spaces. Anything else is sent as a string, so *42* and *[INFO] up* are text.
A body that starts with *{"*, white space aside, and is not valid JSON is an
error that gives the position, as are bytes that are not UTF-8. To *post* and
*watch*, *--as json* or *--as text* says which is meant. From standard input, a
byte order mark and one final line end are dropped.

A body is printed as its text if it is a string, and otherwise as its JSON.

## Durations

_D_ is *500ms*, *1.5s*, *5m*, *5min*, *1h30m*, *'1h 30m'*, *2d* or *0*. For
*--delay* alone, a bare number is milliseconds; elsewhere it needs a unit. In
*--delay 5 min* the second word is the body, so *post* warns. Units may be in
any letter case, so *1M* is a minute and not a month; that gets a warning too.

## Times

[[ *2026-12-25T18:00:00+01:00*
:[ RFC 3339
|  *'2026-12-25 18:00'*
:  local time; seconds may follow
|  *18:00*
:  the next such local time
|  *@1798221600*
:  Unix seconds

A local date and time that a change of clocks skips or repeats is an error; give
its offset.

## Selectors

*--msg* _ID_, *--what* _N_, *--tag* _TAG_ and *--key* _KEY_ narrow a pattern to
the messages that match all that are given. Where a selector is required, *--all*
stands for every message that the pattern matches. An empty value is an error,
so an unset variable cannot select everything.

# MESSAGES

## post ADDRESS [BODY | -]

Posts a message and prints its id. *-* reads the body from standard input.

*--delay* _D_, *--at* _TIME_, *--front*
	It is due after that long, at that time, or ahead of everything. The
	default is now.

*--async*
	It passes barriers.

*--what* _N_, *--tag* _TAG_
	A 32-bit number and a text to select it by.

*--ttl* _D_
	It is dropped if nobody has taken it this long after it is due.

*--volatile*, *--durable*
	It is dropped if nobody subscribes when its turn comes; it survives a
	crash or a power cut. *--no-volatile* and *--no-durable* override the
	looper's defaults.

*--priority* _N_
	From -128 to 127, and 0 by default. Workers get higher ones first.

*--after-tag* _TAG_
	It is held back while any message with that tag in its looper is unfinished or
	dead. If there is none it goes at once, so post it last.

*--retain*
	After going to the subscribers that there are, it stays as its address's
	current value. See CURRENT VALUES.

*--on-close* *post*|*remove*
	With *post* it is posted only when *mqctl* ends, and with *remove* it is
	removed then. So *--wait --on-close remove* cancels a job whose poster is
	killed. With *--lines*, *mqctl* ends when standard input does.

*--key* _KEY_
	At most one message with this address and key is pending.

The next six need *--key*:

*--if-pending* *replace*|*keep*|*update*|*declare*
	If such a message is pending: the new one takes over (the default; debouncing),
	the old one stays, or the old one keeps its time and takes the new body.

	*declare* is for a repeat that is posted at every start. The pending one takes
	the new body and options, and keeps its time if the interval or rule is the
	same.

*--max-delay* _D_
	However often it is replaced, it is due no later than this long after the
	first.

*--exclusive*
	No group runs it beside, or before, an earlier job with its address and key.

*--unique* _D_
	Further posts with *--unique*, this address and this key are discarded until
	the message is finished and _D_ has passed since it was posted. They print its
	id, and with *--wait* share its outcome.

*--every* _D_
	It repeats until it is removed or replaced. A post that replaces it and does
	not repeat prints a warning.

*--cron* _RULE_, *--tz* _ZONE_
	It repeats by a rule in *crontab*(5)'s notation, such as *'30 3 \* \* \*'*. The
	zone is _ZONE_, else *$TZ* if that is a zone's name, else the daemon's. A rule
	implies *--if-pending declare*, *--exclusive* and, given a state directory,
	*--durable*; each can be overridden.

These say how *mqctl* reads and waits:

*--lines*
	Posts each non-empty line of standard input as it arrives, without
	waiting for each reply, and prints no ids. Lines may end in CRLF. At a
	line that is not a valid body or is refused, it stops reading, names the
	line and says how many were posted. Lines that were already on their way
	behind a refused one may be among those; *--json* shows each reply.

*--addressed*
	With *--lines*: each line is an address, then a space and the body if it has
	one, as *sub --verbose* and *mosquitto_sub -v* print them. _ADDRESS_ is then
	optional: if given, it is put before each line's address, with a slash between.

*--wait*
	Returns when every message is finished, and prints the workers' results, in the
	order of posting, in place of ids. Unless all were acknowledged, delivered or
	retained, it gives the reasons and exits 1. A message that a later one replaces
	counts as not delivered.

*--timeout* _D_
	With *--wait*: stops waiting, and exits 5. The messages stay queued.

## sub PATTERN...

Takes messages and prints each body on a line; a message without one gives an
empty line. It consumes what it prints. If it falls so far behind another
subscriber that it misses messages, it says so on standard error. A message that
matches several of the patterns is printed once; *--json* shows each copy.

The daemon sends ahead of what is printed. At *--timeout* or a signal, *sub*
prints all that it has been sent before it exits; after a signal it gives a slow
reader 2 seconds for that. A closed pipe loses it: to take one message, use
*--count 1* and not *head*(1).

*--count* _N_
	Takes exactly _N_ messages. It needs a single pattern.

*--timeout* _D_
	Ends the run after that long, with status 5.

*--retained*, *--no-retained*
	Whether the current values come first, as they do by default.

*--verbose*
	Puts the address and a space before each body.

*--null*
	Ends each with NUL.

## remove PATTERN SELECTOR...

Cancels pending messages and wills, clears current values, and prints how many.
A job that is running goes on, and is not retried; with *--interrupt* its worker
ends it.

## reschedule PATTERN SELECTOR... (--delay D | --at TIME)

Gives pending messages a new time, and prints how many. A job that waits for a
retry is moved too, so *--delay 0* retries it now. Of a repeat, only the next
occurrence moves.

## has PATTERN [SELECTOR...]

Exits 0 if such a message is pending or a current value, and 1 if none is.

## watch (--pid PID | --fd N) ADDRESS [BODY]

Has the daemon post once, when the process exits or the descriptor is readable,
and returns at once. A watch ends if the daemon stops.

# CURRENT VALUES

The latest message that was posted to an address with *--retain* is its current
value, until *remove* clears it or its *--ttl* passes.

## get PATTERN

Prints the current values, oldest first, as *sub* would, and takes *--verbose*
and *--null* as that does. It consumes nothing, and exits 1 if there is none.

## announce ADDRESS -- CMD...

Makes *up* the current value, runs _CMD_, and exits as that did. When *mqctl* has
ended, however that happens, the daemon makes the value *down*. With *--delay*
_D_ it does so only if nobody announces the address again within that long.
After a restart of the daemon, *mqctl* says *up* again.

SIGTERM, SIGINT, SIGHUP, SIGQUIT, SIGUSR1 and SIGUSR2 are passed to _CMD_, which
also gets SIGTERM if *mqctl* is killed.

# WORK QUEUES

## work PATTERN -- CMD...

Joins a group and runs _CMD_, with no shell, once for each message. Exit status 0
acknowledges the message. Anything else fails the attempt, which is reported on
standard error and retried until the group gives the message up as dead.

_CMD_ gets the body on standard input, as *sub* prints it, and need not read it.
It runs in a process group of its own, with *MQD_TO*, *MQD_MSG*, *MQD_ATTEMPT*,
*MQD_WHAT*, *MQD_TAG* and *MQD_KEY* set from the message. *MQD_WHEN* is the time
when that was due, in Unix milliseconds, and *MQD_MISSED* the number of
occurrences that a repeat has passed over, or 0. _CMD_ has no controlling
terminal, so a prompt on _/dev/tty_, as for a password, fails at once.

*--group* _NAME_
	Workers in one group share its messages, and each group gets its own copy.
	The default is the pattern, with */\*\** written out. It warns when a group
	that it makes overlaps another.

*--jobs* _N_
	Runs up to _N_ at a time: 1 by default, and at most 1000.

*--count* _N_
	Exits 0 after _N_ attempts, failed ones included.

*--job-timeout* _D_
	Terminates a job that runs longer, and fails the attempt.

*--reply*
	Sends _CMD_'s output to the poster as the result, by the rule for bodies. Output
	that breaks that rule, or is over 32 MiB or too large for the daemon, fails the
	attempt.

*--keep-stderr*
	Keeps the last 4 KiB of a failed job's standard error, which *dead*, *dump*
	and *history* show. All of it still reaches *work*'s own, but through a pipe,
	so it may lag behind standard output. *--no-keep-stderr* takes the option back.

*--dead-on* _STATUS_[,_STATUS_...]
	Gives the message up as dead at once if _CMD_ exits with one of these.

*--lease-time* _D_
	How long the daemon waits for a sign of life from *work* before it gives
	the job to another: 30 seconds by default.

These change the group's settings, and so hold for all its workers, and stay
after *work* has ended. For each limit, 0 is none.

*--max-attempts* _N_, *--backoff* _D_, *--max-backoff* _D_, *--jitter* _SHARE_
	How often a job is tried (10), and the wait before its first retry (1s), which
	doubles for each later one up to *--max-backoff* (1h). Each wait is lengthened
	at random by up to _SHARE_ of itself, from 0 (the default) to 1.

*--max-in-flight* _N_
	The most jobs that run at once.

*--max-per-topic* _N_, *--ordered*
	The most jobs of one address that are running or waiting for a retry.
	Addresses take turns. *--ordered* makes it 1, so each address's jobs finish
	in order.

*--rate* _N_/_D_
	The most jobs that start in any such stretch of time, as in *10/1s* or
	*100/m*. The time may also be given separately, as *--per* _D_.

*work* keeps the lease alive while _CMD_ runs. A job is _CMD_ and all that it
starts, even in another process group or session. A process named *guard* is the
parent of each _CMD_, and sees to it that no job outlives its attempt:

- When _CMD_ succeeds, what it left in the background runs on. When it fails,
  that gets a quarter of a second to end, and then SIGKILL.
- If the lease is lost, as when the daemon restarts or the looper quits, if
  *--job-timeout* passes, or at *remove --interrupt*, the job gets SIGTERM, and
  SIGKILL when _CMD_ has ended or after 5 seconds.
- If *work* is killed, the job gets SIGKILL.
- If *work* is stopped, so is the job: at once by Ctrl-Z, and within 2 seconds
  by SIGSTOP. It goes on when *work* does, if the lease has lasted. After
  *--lease-time*, or 2 seconds if that is more, it gets SIGKILL.

Processes that have left the job's process group are found through
_/proc/PID/task/TID/children_, which needs a kernel with CONFIG_PROC_CHILDREN.

If _CMD_ cannot be started, *work* releases the message, which spends no
attempt, and exits 2. A shortage of memory, processes or descriptors only fails
the attempt.

Signals to *work* act as follows:

[[ *Signal*
:[ *Effect*
|  TERM
:  Finishes the running jobs, takes no more and exits 0
|  TERM again
:  If over a second later, is passed to the jobs
|  INT, HUP, QUIT
:  Is passed to the jobs, and ends *work* after them
|  USR1, USR2
:  Is passed to each job's process group

A job is released, and spends no attempt, if it fails after it was passed TERM,
INT, HUP or QUIT, or if USR1 or USR2 kills it.

## groups LOOPER

Lists the groups, with their workers, backlogs and settings.

## dead [PATTERN], retry PATTERN, purge PATTERN

List dead messages with their reasons, give them fresh attempts, or delete them.
All take *--group* _NAME_ and the selectors, and *purge* needs a selector.
*retry* and *purge* print a count.

With no pattern, *dead* covers every looper that you may subscribe to. *--limit*
_N_ is the most that it shows of each. Below its table it shows what
*work --keep-stderr* has kept.

## ungroup LOOPER GROUP

Deletes a group, and prints how many copies went with it.

# SCHEDULES

## schedules [PATTERN]

Lists the messages that were posted with *--cron* or *--every*, by default in
every looper that you may subscribe to. Each has its rule, its next time in the
local zone, whether it is running, waiting or has failed, and, where the looper
keeps history, how its last run went. *--json* prints each pending occurrence as
*scan* does.

## cron FILE

Runs a user's crontab, in the format of *crontab*(5), until it is stopped. Jobs
and signals are treated as by *work --keep-stderr*, but SIGHUP reads _FILE_
again. _cron.md_ in mqd's documentation lists the differences from cron.

A command runs as *$SHELL -c* in *$HOME*, with *mqctl*'s environment and the
file's, and gets one attempt. *SHELL* is _/bin/sh_ unless the file sets it.
Lines run side by side, but none beside itself, and a run that was due while
*cron* was not running comes once. *CRON_TZ* sets the zone of the lines below
it; the others have the zone of *post --cron*. *@reboot* runs once in each boot.
A file has at most 5,000 commands and 4 MiB, and 1,000 commands run at a time.

At the start, on SIGHUP and after reconnecting, the daemon's schedules are made
to match the file. A file with errors changes nothing. Up to 20 bad lines are
named, and at the start *cron* then exits 2. A line that the daemon refuses is
reported, and the others run. Schedules outlast *cron*; _cron.md_ says how to be
rid of them.

Each line has an address, made from the user, the file's absolute path and the
command, with a number added where lines have the same command. Other users may
see it, so it shows a few words of the command, but no options or quoted text.
Commands come from the file alone: a message that another user posts to the
address is given up as dead.

*cron* needs the rights *post* and *subscribe*. A failed run stays as a dead
copy. With *admin*, *cron* deletes that when the line runs again, and it sets a
*history* of 7 days on a looper that has none.

*--check*
	Runs nothing and needs no daemon. Prints each line's next three times and any
	warnings, and exits 0 or 2. _FILE_ may then be a pipe, or *-* for standard
	input.

*--looper* _NAME_
	Keeps the schedules there, and not in *cron*.

# HOLDING AND WAITING

## barrier LOOPER

Puts up a barrier that outlives *mqctl*, and prints its token. *--timeout* _D_
lifts it after that long, and *dump* shows *--label* _TEXT_ beside it.

## unbarrier TOKEN

Lifts it.

## barrier LOOPER -- CMD...

Holds new messages, waits until the earlier ones are finished, runs _CMD_, lifts
the barrier and exits as _CMD_ did. Here *--timeout* bounds the wait alone. The
barrier ends with *mqctl*, however that ends. If it is lost while _CMD_ runs,
*mqctl* says so at once, lets _CMD_ finish and exits 4. SIGTERM, SIGINT, SIGHUP
and SIGQUIT are passed to _CMD_. Any other signal that kills *mqctl* leaves _CMD_
running without the barrier.

## pause LOOPER -- CMD...

The same, but it leaves the backlog queued, holds every kind of message, and
waits only for the jobs that are running.

## pause LOOPER, resume LOOPER

Stop and restart all delivery. *resume* does not end a pause held for a command.

## idle LOOPER

Returns when the looper is idle, or with 1 if it quits first. *--keep* goes on
instead, and prints the looper's name at each idle turn. *--timeout* _D_ bounds
the run; *--timeout 0* asks whether it is idle now.

# LOOPERS

## create LOOPER

Makes a looper, or changes the settings that are given. Each of those without a
value also has a *--no-* form.

*--paused*, *--quit-allowed*
	Whether it delivers nothing, and whether *quit* may end it.

*--max-messages* _N_, *--max-bytes* _SIZE_
	The most that it holds; a size is such as *64M* or *1.5G*. 0 stands for the
	daemon's limit.

*--when-full* *refuse*|*drop_oldest*
	Whether a post past those is refused, or drops the oldest that are due. Past
	the daemon's limits on memory it is always refused.

*--max-in-flight* _N_
	The most jobs that each group runs at once; 0 for any number.

*--ttl* _D_, *--volatile*, *--durable*
	The defaults for its posts.

*--history* _D_
	How long what happens in it is kept on record; 0 for no record.

## quit LOOPER

Returns when the looper has exited, and prints how many messages were dropped.
*--safe* first finishes what is due, and *--force* drops durable messages too.
*--timeout* _D_ stops the waiting, but not the quitting.

# LOOKING IN

The tables are for people, and their layout may change. Scripts use *--json*.

## list, status LOOPER

Show the counts of every looper, or more of one. The state in *list* is the
first that applies of *quitting*, *paused*, *barrier*, *no worker* (a group has
jobs and no member), *waiting* (messages are due and nobody subscribes), *busy*
and *idle*. The age is how long the oldest waiting message or job has been due.
*list* also names each group that has no worker, and counts the current values.

## dump PATTERN [SELECTOR...]

Says why each message has not arrived, who holds each barrier, pause and will,
and who is listening. Without a selector it also lists the current values, and
with one the dead copies that match. *--bodies* adds the bodies, and *--limit*
_N_ raises the limit of 100 for each list, to at most 10000.

## scan PATTERN [SELECTOR...]

Prints a line of JSON for every message that is unfinished or has a dead copy,
in order of id, with its copies and with its body byte for byte. It has no
limit, and consumes nothing.

## monitor [PATTERN]

Prints a line for each post, delivery, removal, expiry, acknowledgement, failure,
barrier and quit. It consumes nothing. If it falls behind, it says on standard
error how many lines it missed.

## history [PATTERN] [SELECTOR...]

Prints what a monitor would have shown, oldest first, with dates, how long each
attempt took and why it failed. It covers the loopers that have the setting
*history*; see *create*. With no pattern it covers all of those that you may
subscribe to, and names on standard error the loopers in use that keep none.
*--json* prints each entry on a line.

*--kind* _KIND_
	Only the traces of one kind, such as *dead*.

*--since* _WHEN_, *--until* _WHEN_
	Both are included. _WHEN_ is a time, a duration for that long ago, or a whole
	day: *2026-12-25*, *today* or *yesterday*. A time of day may follow the day.

	A time of day alone is the latest such time that has passed. But in *--until*,
	when *--since* is given, it is the first such time after that. So
	*--since 18:00 --until 06:00* is last night.

*--limit* _N_
	Only the newest _N_: by default 100, or all with *--since*.

## top

A live screen of the loopers: messages in and out a second, backlog and its age,
leases, dead copies, barriers and subscribers, with sparklines of the rate out
and of the backlog, each scaled to its own peak. The backlog is the larger of
*pending* and *queued*, which overlap. *--interval* _D_ replaces the second
between updates, down to 50 ms.

*q* quits, *s* changes the order, and the arrow and page keys move. *Enter*
shows a looper's groups, and the schedules and latest failures among its first
1000 pending messages, jobs and dead copies; *Esc* goes back.

*top* is left out of a build without ncurses.

# THE DAEMON

## stats

Shows the daemon's figures and each looper's totals. *--prometheus* prints them
in that text format, named *mqd\_\** and labelled by *looper* and *group*, for
instance for node_exporter's textfile collector. Alert rules for them are in
_mqd-alerts.yml_ in mqd's documentation.

## ping

Prints the daemon's version and protocol. *--timeout* _D_ bounds the wait.

## reload

Has the daemon reread *mqd.conf*(5), and returns when that is in force.

## upgrade

Has the daemon run the program that is now at its path, with no client
disconnected, and prints the new version. If that fails, the old one goes on, and
the status is 4. See *mqd*(8).

## clock [--advance D | --set TIME]

Prints the daemon's time in Unix milliseconds. The options move the clock of
*mqd --clock manual*.

# RESTARTS

*sub*, *work*, *cron*, *announce*, *monitor* and *top* fail at once if the daemon
is not there at first. After that they reconnect by themselves. *sub* and *work*
exit 0 when their loopers quit, and so does *work* when its group is removed.

# OUTPUT

Output is flushed whenever *mqctl* would wait. A closed pipe ends it at once and
quietly, with status 0; but *work* first finishes its running jobs, and
*post --lines* and *post --wait*, being unfinished, die of SIGPIPE.

A reader that does not read holds up neither *work*, nor *barrier*, *pause* or
*announce* with a command:

- Up to 4 MiB of their output wait for each stream. Past that, *work* starts no
  job until standard output is read, and drops lines of standard error, saying
  how many.
- Before they exit, they wait 2 seconds for standard error to be read. For
  standard output they wait as long as it takes, or 2 seconds after a signal.
- The command's own writes block as usual.
- With *--keep-stderr*, the command's writes to standard error block once 1 MiB
  waits, and no job starts meanwhile. Before it exits, *work* then waits for
  standard error as it does for standard output.

Tables, *monitor* and error messages show control characters as escapes. On a
terminal so do bodies and results, and also:

- *post* says on standard error when the message is due;
- *post --lines* and *post --wait* show their progress there, unless they run in
  the background;
- *sub* shows a message that has no body by its address;
- a command that finds nothing says so if the looper does not exist;
- tables show only the beginning of a long body.

# EXIT STATUS

[[ 0
:[ Done
|  1
:  The answer is no, or standard input or output failed
|  2
:  Usage error
|  3
:  The daemon cannot be reached, or the connection was lost
|  4
:  The daemon refused
|  5
:  Timed out: *--timeout* passed, or no reply came in 30 seconds

*announce*, *barrier* and *pause* with a command exit as a shell would: with its
status, 128 plus its signal, 126 if it cannot be executed or 127 if it is not
found.

However short *--timeout* is, the daemon gets a second to answer a request.

# ENVIRONMENT

*MQD_SOCKET*
	The socket, unless an option names one. It is set for every command that
	*mqctl* runs, so that an *mqctl* in there reaches the same daemon. A relative
	path is made absolute, unless that would be too long for a socket.

*NO_COLOR*
	If set and not empty, there is no colour.

*TZ*
	The zone of local times, and of *post --cron*.

# EXAMPLES

Build two seconds after the last change:

```
inotifywait -mr -e close_write src |
    mqctl post site/build --lines --key b --delay 2s &
mqctl work site/build -- make
```

Find out why a reminder has not arrived:

```
mqctl dump mail/remind --key user7
```

# SEE ALSO

*mqd*(8), *mqd.conf*(5), *mqd-protocol*(7), *libmqd*(3), and _recipes.md_ in
mqd's documentation

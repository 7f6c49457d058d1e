mqd.conf(5)

# NAME

mqd.conf - configuration of the message queue daemon

# DESCRIPTION

*mqd*(8) reads this file at start and at each reload. A reload applies all of it
or none. An error is reported with its file, line and cause: at start the daemon
exits, and at a reload the old configuration stays. *mqd --check-config* tries a
file without applying it.

# SYNTAX

The file is UTF-8 text of up to 16 MiB, made of *[*_section_*]* lines and _key_
*=* _value_ lines. A *#* or *;* at the start of a line or after a blank begins a
comment; put a value in quotes to keep one. Indentation, CRLF and a byte order
mark are accepted. Keys, units and fixed words are in any letter case; names
and paths are not. Quotes in a section's line count as part of the name, with a
warning. An unknown key, or a repeated key or section, is an error.

_bool_
	*yes*, *true*, *on* or *1*; *no*, *false*, *off* or *0*.

_count_
	Plain digits.

_size_
	Bytes, or with *K*, *M*, *G* or *T* (also *KB*, *KiB* and so on), all powers of
	1024: *64K*, *1.5 GiB*.

_duration_
	*500ms*, *1.5s*, *5min*, *1h 30m*, *2d*, or *0*. Other numbers need a unit.
	*M* is minutes too, with a warning.

_path_
	An absolute path. Nothing in it is expanded.

_list_
	Users, and groups with *@* before them, by name or number, separated by
	commas or spaces. Names are looked up when the file is read. An unknown one
	is a warning, and grants nothing.

# THE DAEMON

These keys stand under *[daemon]*. *socket* and *state_dir* take effect only at
start; a reload or an upgrade warns if they have changed. The three keys of the
socket have no effect when systemd passes it.

*socket* = _path_ (/run/mqd.sock)
	Where to listen, unless an option or the environment says.

*socket_mode* = _octal_ (0660)
	The socket's permissions. Whoever may write to it may connect.

*socket_group* = _group_ (the daemon's own)
	The socket's group.

*log_level* = *error* | *warning* | *notice* | *info* | *debug* (info)
	The least serious that is logged.

*barrier_warning* = _duration_ (60s)
	A barrier that has held a message for this long is logged once, with its
	owner; 0 for never.

*stop_grace* = _duration_ (5s)
	How long a clean stop waits for leases to end and output to be read.

## The state directory

*state_dir* = _path_ (*$STATE_DIRECTORY*, or none)
	Where messages are kept across restarts.

*commit_delay* = _duration_ (0)
	How long changes that no reply waits for (leases, acks, failures, deliveries)
	may gather before they are written. They are written sooner at 1 MiB, with any
	other commit, and at a stop.

	This spares flash; _store.md_ has figures. The price is that a crash forgets
	them: jobs that were finished in that time run again, and attempts that began
	in it are not counted.

*on_store_error* = *refuse* | *set_aside* (refuse)
	Whether a damaged store or a full disk keeps the daemon from starting.
	*set_aside* is for a machine where nobody can log in. A store that is locked,
	or from a newer release, is refused either way.

	With *set_aside*, a damaged store is moved to the folder _damaged_ in the state
	directory, in place of any earlier one, and the daemon starts empty, under a new
	*series*. It logs that, and *stats* gives the folder as *set_aside* until you
	have deleted it and restarted.

	With *set_aside* and a full disk, the daemon reads the store and starts, under a
	new *series* because it cannot note which ids it uses. Until a write succeeds it
	refuses durable posts, and each looper that had stored messages counts as
	paused, for new posts too. Other loopers work. A stop before then leaves the
	store as it was, and loses what was posted meanwhile.

*max_history* = _size_ (256M)
	The most that all loopers' histories take on disk, SQLite's log included; not 0.
	At this size, the looper that has the most loses its oldest entries.

## Limits

A request past a limit is refused, and the error names the setting. Nothing
already accepted is thrown away, even when a reload lowers the limit. A user is
a uid, however many connections it has. No limit can be 0.

*max_memory* = _size_ | *auto* (auto)
	Messages and buffers together. *auto* is a quarter of the machine's RAM, but at
	most three quarters of the cgroup's limit, and at most 1G on 32 bits.

	The process stays within twice this, or 16M if that is more. To keep to that
	when its memory is fragmented, it may refuse posts before the limit is reached.

*max_memory_per_user* = _size_ | *auto* (auto)
	One user's share. *auto* is half of *max_memory*. Where a cgroup's limit has
	lowered that, it is half of the figure before the lowering, but no more than
	*max_memory*.

*max_line* = _size_ (1M)
	The longest request, body included: from 1K to 1G.

*max_backlog* = _size_ | *auto* (auto)
	Output that one connection has not read. *auto* is 64M, or a sixteenth of
	*max_memory* if that is less.

*max_messages* = _count_ (10000000), *max_bytes* = _size_ (1G)
	What one looper holds, dead copies included.

*max_clients* = _count_ (16384), *max_clients_per_user* = _count_ (8192)
	Connections. A few more are kept in reserve for root.

*max_loopers* = _count_ (10000)
	Loopers. One user may make half of them.

*max_handles_per_user* = _count_ (100000)
	Subscriptions, groups, barriers, idle handlers and watches together. A
	connection's wills in one looper count as one, and so do its tied messages.

# LOOPERS

*[looper* _name_*]* makes a looper that exists from the start, and whose
settings no client can change.

*[looper \*]* gives defaults to every looper, whether it is configured or made
by a client, for the settings that the looper does not give itself. So even a
mistyped name can be durable and bounded. It takes every key below except
*paused* and *quit_allowed*.

*paused* = _bool_ (no)
	Start paused. *mqctl pause* and *resume* still work, and a reload overrides
	them only if this setting has changed.

*quit_allowed* = _bool_ (no)
	Let it be told to quit; it then comes back empty. Never for *main*.

*max_messages* = _count_ | *auto*, *max_bytes* = _size_ | *auto* (auto)
	Limits no higher than the daemon's own, which is what *auto* means.

*when_full* = *refuse* | *drop_oldest* (refuse)
	What becomes of a post at those limits. The limits on memory always refuse, so
	keep *max_bytes* well below them.

*max_in_flight* = _count_ (0)
	How many jobs of each group may run at once; 0 for any number.

*ttl* = _duration_ (0), *volatile* = _bool_ (no), *durable* = _bool_ (no)
	Defaults for the fields of those names in its posts; see *mqd-protocol*(7).
	A *ttl* of 0 is none.

*history* = _duration_ (0)
	How long a record of what happens is kept; 0 for none.

## Rights

*post* = _list_
	May post, watch descriptors, ask *has* and *status*, and remove, move or replace
	their own messages.

*subscribe* = _list_
	May subscribe, join a group that exists, monitor, add idle handlers, and ask
	*has*, *status*, *dump*, *scan*, *dead*, *get* and *history*.

*admin* = _list_
	May do everything with the looper, including barriers, pausing, and making
	or changing groups.

The lists of *[looper \*]* hold for every looper that has no list of its own.
Where there is no list at all, everyone has every right. Once there is one, even
an empty one, a right that is not listed is nobody's. Root and the daemon's own
user always have every right.

A client's user and groups, supplementary ones included, are those it had when
it connected. A client that loses the right to something it holds is
disconnected at the reload.

# GROUPS

*[group* _pattern_*]* or *[group* _pattern_ _name_*]* makes a group that exists
from the start, so it gets every matching message even before a worker has ever
run. No client can change or remove it. Its name is by default the pattern, with
a bare _looper_ written out as _looper_/\*\*: the group that *mqctl work*
_pattern_ joins.

A looper or group whose section is removed stays, with its messages, as if a
client had made it.

*max_attempts* = _count_ (10)
	After this many failures a copy is dead; 0 for never.

*backoff* = _duration_ (1s)
	The wait before the first retry. It doubles for each later one.

*max_backoff* = _duration_ (1h)
	The longest wait, unless *backoff* is longer.

*jitter* = _number_ (0)
	From 0 to 1: the largest share by which a wait is lengthened at random.

*max_in_flight* = _count_ (0), *max_per_topic* = _count_ (0)
	The most jobs that run at once, and the most of one address that run or wait for
	a retry; 0 for any number.

*rate* = _count_[/_duration_] (0), *per* = _duration_ (1s)
	The most jobs that start in any stretch of *per*; 0 for any number. Give either
	*per* or a rate that has its own duration, as in *10/1s* or *100/m*, but not
	both.

# EXAMPLE

```
[daemon]
max_memory = 512M

[looper mail]
durable = yes
post = www-data, @staff
subscribe = mqd-worker

[group mail/**]
max_attempts = 20
backoff = 30s
```

# SEE ALSO

*mqctl*(1), *mqd-protocol*(7), *mqd*(8)

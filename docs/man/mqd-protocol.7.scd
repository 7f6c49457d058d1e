mqd-protocol(7)

# NAME

mqd-protocol - the lines of JSON that clients and mqd exchange

# DESCRIPTION

*mqd*(8) keeps named queues, called _loopers_. Clients post messages to a topic
of a looper, for now or later. Other clients subscribe to them, or share them
out as jobs in a _group_.

This page is the reference for version 1 of the protocol. Its names and meanings
are fixed. Later releases may add fields, events, and values of *state*,
*outcome*, *kind* and *error*, so ignore those that you don't know.

```
> {"op":"subscribe","id":1,"to":"door/**"}
< {"id":1,"ok":true,"sub":1}
> {"op":"post","id":2,"to":"door/bell","delay":500,"body":"ring"}
< {"id":2,"ok":true,"msg":7,"when":1798200000500}
< {"event":"message","sub":1,"msg":7,"to":"door/bell",
   "when":1798200000500,"uid":1000,"body":"ring"}
```

The event is one line, folded here. Below, each request is given as its *op*
followed by its fields, with optional ones in brackets.

# THE CONNECTION

Connect to the daemon's Unix stream socket and start sending; there is no
greeting. Each line, in either direction, is one JSON object in UTF-8. The daemon
also takes CRLF, blank lines, a byte order mark before a line, and a last line
that has no newline.

## Requests

*op*
	What to do.

*id*
	Optional. An integer, or a string of up to 128 bytes, which the reply repeats
	exactly as it was written.

*quiet*
	Optional. If true, the request is answered only when it fails.

Fields may stand in any order. A field that is unknown, repeated, of the wrong
type or in conflict with another gets the request refused. A null field counts as
absent, except that it is a value for *body* and *result* and an error for a
selector. Sizes are in bytes, after escapes are decoded. Only *body* and *result*
may hold NUL or a lone surrogate. A request nests at most 512 levels, counting
its own braces.

## Replies and events

Replies come one for each request, in the order of the requests, so requests may
be sent without waiting. A reply has *"ok":true* and the fields listed for its
request, or *"ok":false*, a code in *error* and a sentence in *detail*; see
*ERRORS*. The connection stays usable. A refused request has changed nothing,
except for *store_failed* and for a *reschedule* that gets *full*.

A line with an *event* field is an event. An event never comes before the reply
to the request that caused it, but it may come after the replies to later ones.

The ids in *msg*, *sub*, *barrier*, *lease*, *idle* and *watch* are integers
from 1 to 2^53 - 1, and a running daemon never gives one out twice. With a state
directory, that holds for *msg* and *barrier* across restarts and crashes too.

## Closing

The daemon carries out every line that a client sent, even one that has since
closed, but hands no message to a client that it knows to be gone.

A client that shuts down only its sending side gets all its replies. Its group
memberships and leases end there, and its wills are posted (see *VALUES AND
WILLS*). The connection then stays open for as long as it has a plain
subscription, a monitor, an idle handler or a *done* event to come. So both of
these work:

```
echo '{"op":"post","to":"door/bell"}' | nc -NU /run/mqd.sock
echo '{"op":"subscribe","to":"door"}' | nc -NU /run/mqd.sock
```

# ADDRESSES

An _address_ is _looper_/_topic_, up to 255 bytes in all. The topic is one or
more segments with slashes between them. The looper's name and each segment are
non-empty, are case-sensitive, and hold no space, ASCII control character, slash
or asterisk.

A _pattern_ is an address whose topic may have wildcards:

[[ *pattern*
:[ *matches*
|  mail/out
:  that address alone
|  mail/\*/sent
:  any one segment in place of the asterisk
|  mail/out/\*\*
:  one or more further segments; only at the end
|  mail
:  the same as mail/\*\*

A looper is made _in passing_ by the first *post*, *subscribe*, *barrier*,
*idle*, *watch* or *pause* that names it, and lasts until it quits. When there
are *max_loopers*, one that was made in passing and is wholly empty gives way to
a new one. The looper *main* is always there.

# TIME

A duration is a number of milliseconds, with a fraction if you like, from 0 to
100 years. Only a *delay* may be negative, and then counts as 0. A time is in
milliseconds since the Unix epoch, before the year 2200; those that the daemon
writes are rounded down to integers.

Nothing happens before its time. Durations are measured on *CLOCK_BOOTTIME*,
which runs during suspend and is not moved by setting the date. A message posted
with *at* moves with the wall clock until it falls due, and then stays in its
place.

A wall clock that reads a date before 2020 is _unset_, as on a device that has
booted in 1970. *REPEATS* and *RESTARTS* say what waits until it is set.

# POSTING

*post* *to* [_field_...]
	Queues a message for the address *to*. Replies its id, *msg*, and its due
	time, *when*.

*body*
	Any JSON value. It is delivered with the very bytes that it was sent in.

*delay* | *at* | *front*
	The message is due after a duration, or at a time, or (true) goes ahead of
	everything in the looper. With none of them it is due now.

*async*
	If true, barriers don't hold it.

*what*, *tag*
	A signed 32-bit integer, by default 0, and a string of up to 255 bytes, by
	which it can be selected later.

*ttl*
	A duration above 0. The message expires if no client has it by *when* +
	*ttl*, and so does a retry. A copy that is leased or dead does not.

*volatile*
	If true, and no subscription or group matches when its turn comes, it is
	dropped instead of waiting.

*notify*
	If true, this connection is sent *done* when the message is finished.

*durable*
	If true, it survives a crash; see *RESTARTS*.

More fields are defined where they matter:

[[ *section*
:< *fields*
|  Keys
:  key, if_pending, max_delay
|  Posting once
:  unique
|  WORK QUEUES
:  priority, exclusive, after_tag
|  REPEATS
:  every, cron, tz
|  VALUES AND WILLS
:  retain, on_close

## Keys

A message is _pending_ until a client is first handed it, plainly or on a lease.
Lying in a group's queue does not count, so posts keep merging while a worker is
busy.

*key*
	A string of up to 1024 bytes. An address has at most one pending message with
	each key. If there was one already, the reply adds *"existed":true* and
	describes the message that remains, to which the new post's *notify* and
	*durable* then apply.

*if_pending*
	What becomes of that earlier message.

	*replace*, the default, withdraws it and its copies. The new one has its own
	id and time. This debounces.

	*keep* leaves it as it is and discards the new one. This removes duplicates.

	*update* gives it the new *body* and *uid*, and leaves its id, time and place.
	This throttles.

	*declare* is for a repeat; see *REPEATS*.

*max_delay*
	A duration. However many replacements follow each other, the message is due at
	most this long after the first of them was posted.

*if_pending* and *max_delay* need a *key*. A job that waits for its retry is not
pending. So a newer message with its key does not replace it, and may run before
it, unless the newer one is *exclusive*.

## Posting once

*unique*
	A duration, which makes the post safe to send again. It needs a *key*. Not with
	*if_pending*, *max_delay*, *every* or *cron*.

The daemon _remembers_ such a message until it is finished and the duration has
passed since it was accepted. So 0 means only while it is unfinished. Meanwhile
a second post with *unique* and the same user, address and key is discarded:

- Its reply has *existed*, and the first's *msg* and *when*. If the first is
  durable, the reply waits until that is on disk.
- Its *done* comes when the first is finished. If the first is finished already,
  *done* comes at once, with the *outcome* alone.

If some other message with the key is pending, the post acts as with *keep*, and
is not remembered.

A message is forgotten early if it ends as removed, replaced, expired or
dropped, or is purged. A finished one is forgotten when a *remove* names its
*key*, or when its looper exits. Remembering takes 100 bytes of the poster's
memory, beside the address and the key.

## Outcomes

*done* event: *msg*, *outcome*, [*reason*], [*result*]
	The message is finished for every subscriber and group. A connection gets this
	once, however many of its posts merged into the message.

[[ *outcome*
:< *meaning*
|  dead
:  a group gave up on it (the copy is dead or was purged), whatever the others did; *reason* says why
|  acked
:  it was acknowledged; the first *result* given ends the line
|  delivered
:  it went to plain subscribers
|  retained
:  it went to nobody, and is its address's value
|  removed
:  by *remove*, or with its watch or connection
|  replaced
:  by a post with its key
|  expired
:  its *ttl* ran out
|  dropped
:  as volatile, by *drop_oldest*, with a message that blocked it, or by *quit* or *ungroup*

# DELIVERY

A looper keeps its messages and barriers in order of due time, and those due
together in order of posting. Messages posted with *front* precede all others,
newest first, and their *when* is the time of posting.

A message's _turn comes_ once it is due, its looper is not paused, and it is
*async* or has no barrier ahead. It goes out as soon as it also has a _ready
taker_: a matching group, or a matching plain subscription on a ready
connection. Every matching subscription and group then gets one copy. Until then
the message _waits_ in its place, while other topics go on. It can also wait for
a tag (see *Batches*) or for memory (see *Limits*).

So a message posted before anyone subscribes is not lost, and a subscriber that
is the only taker misses nothing, however slow it is, and sees the looper's
exact order. With other takers about, it still sees each topic in order.

Delivery goes on between one request and the next. Pause the looper to line up
several messages before any of them leaves.

*subscribe* *to* [*count*] [*retained*]
	Takes the messages that match the pattern *to*, and ends by itself after *count*
	of them. Replies *sub*. Each copy is sent at most once: if the client dies, so
	does the copy. See *WORK QUEUES* for at least once, and *VALUES AND WILLS* for
	*retained*.

*unsubscribe* *sub*
	Ends a subscription or a monitor.

*message* event: *sub*, _message_, [*body*]
	*body* is always last. Here and below, _message_ stands for these fields:

	*msg*, *to*, *when*, and *uid*, the poster's as the kernel reports it.

	*what*, *tag*, *key*, *async*, *priority*, *exclusive*, *retain* and *missed*,
	where they are not the default.

	*watch*, *events* and *seq*, if a watch posted it.

*sync*
	Is answered when all that could go out at its arrival has gone, including idle
	turns and loopers' exits. This connection has those events before the reply,
	and its later requests wait. It does not wait for acknowledgements or for
	other clients to read.

## Slow readers

The daemon stops reading from a client whose replies pile up unread, until it
catches up. Unread events don't have that effect, so a worker can always
acknowledge. No slow reader holds up another client.

A connection with 256 KiB unsent is not _ready_ for messages. At *max_backlog*
its plain subscriptions and monitors start to miss events, and are told so by
*gap*. For a connection that is not ready, that begins sooner if its user's
buffers take half of *max_memory_per_user*, or memory is at a limit. An idle
handler has at most one event unsent. Any other output past *max_backlog* closes
the connection, and is logged.

*gap* event: *sub*, *missed*
	Stands in place of that many copies, which a faster taker let go out while
	this connection was too far behind.

While unread output uses up a user's share of memory, a reply of more than
32 KiB is refused as *full*, and a connection whose unread *done* events pass
256 KiB is closed.

# FINDING, REMOVING AND MOVING

The _selectors_ are *msg*, *what*, *tag* and *key*. A message is selected if it
matches the pattern *to* and every selector given. A selector may not be null or
empty, and *remove*, *reschedule* and *purge* demand a selector or *"all":true*,
so that a script's unset variable harms nothing. *all* may stand wherever
selectors may. A request that changes several messages does so in no defined
order.

The three requests below look at pending messages, and at groups' copies that
are neither leased nor dead. *has* and *remove* also look at values and wills. A
looper that does not exist counts as empty.

*has* *to* [_selector_...]
	Replies *found*, true or false.

*remove* *to* _selector_... | *all* [*interrupt*]
	Replies *removed*, the number of messages, and *leased*, the number of selected
	copies that workers hold. Those run on, but are not retried: an *ack* counts,
	and a failure ends the copy as removed.

*interrupt* event: *lease*, *msg*
	Sent once to the holder of such a lease, if *interrupt* was true.

*reschedule* *to* _selector_... | *all*, *delay* | *at*
	Replies *moved*, the number of messages.

	A message that has not gone out gets the new *when*, from which its *ttl* runs.
	It loses *front*, and keeps its id and all else.

	A group's copy waits until the new time as if in backoff, with its attempts
	unchanged. So a *delay* of 0 retries it now.

	Of a repeat, only the pending occurrence moves. The next has the schedule's
	first time that is still to come. So running an occurrence early does not skip
	its regular time.

	A looper that is quitting refuses a move into the future. A message's first move
	may make it 24 bytes larger, which *max_bytes* does not refuse. If memory runs
	out, the reply is *full* and says how many were moved; the others stay as they
	are.

# WORK QUEUES

A _group_ gets its own copy of each message that matches its pattern. It lends
each copy to one member at a time, and keeps it until that _lease_ is
acknowledged. After a failed attempt the copy waits _in backoff_, and is then
_ready_ to be lent again. A group lasts with or without members.

*subscribe* *to* *group* [*count*] [_setting_...]
	Joins the looper's group named *group* (up to 255 bytes), first making it if
	there is none. Replies *sub* and *created*. *to* must be the group's pattern.
	Members take turns, while their connections are ready and their windows have
	room. Their *message* events also have *lease* and *attempt*, which counts from
	1. Two settings are the member's own:

	*window* (1): how many leases this member may hold.

	*lease_time* (30 s): how long it has for each, before the attempt fails. Time
	for which the daemon was suspended, stopped or frozen does not count.

*ungroup* *looper* *group*
	Deletes the group, and replies *dropped*, the number of its copies. A configured
	group can be neither deleted nor changed.

*ungrouped* event: *sub*, *looper*, *group*
	Another connection has deleted the group, and this membership has ended.

## A group's settings

These are given in *subscribe* too. Each stays as it is unless given, and a
change also applies to the copies that the group already has. The defaults are
in parentheses.

*max_attempts* (10)
	After so many failures a copy is dead; 0 for never.

*backoff* (1 s), *max_backoff* (1 h), *jitter* (0)
	The first retry waits *backoff*, and each later one twice as long as the last,
	up to the larger of *max_backoff* and *backoff*. Each wait is then lengthened by
	a random share of itself up to *jitter*, a number from 0 to 1.

*max_in_flight* (0, any)
	The most leases that the group has out. The looper's setting holds too.

*rate* (0, any), *per* (1 s)
	At most *rate* leases start in any stretch of *per*, retries included. *rate*
	is at most 1000000. The count starts afresh when either is changed, and after a
	crash, but not after a clean stop. Each counted start takes 8 bytes of
	the memory of the user who made the group.

*max_per_topic* (0, any)
	The most copies of one address that are under way; see *Order*.

## Leases

These requests work only on the connection that holds the lease, and only until
it ends.

*ack* *lease* [*result*]
	The job is done. *result* is any JSON value, and reaches the poster's *done*
	byte for byte. It counts as the poster's memory until then, and no limit
	refuses it.

*nack* *lease* [*reason*] [*detail*] [*delay* | *dead* | *release*]
	The attempt failed. The duration *delay* is waited in place of the backoff.
	*dead* gives up on the copy. *release* returns it untried: it is offered again
	at once, and the attempt is not counted.

	*reason* is a short text. It is cut to 1024 bytes, or to 32 if memory is at a
	limit, and NUL or a lone surrogate in it becomes U+FFFD.

	*detail* is a longer one, such as a traceback. Its last 4 KiB are kept, unless
	memory is at a limit. It is shown with the copy, and reaches neither the poster
	nor the log.

*touch* *lease*
	Restarts the lease's time.

When a connection closes or half-closes, its attempts fail and are retried with
no backoff. *unsubscribe* leaves them running. A copy in backoff lets later
messages by, and keeps its place ahead of barriers.

## Dead copies

A copy whose last attempt has failed is _dead_. It is logged, and stays in the
looper, counting against its limits. Each request below takes *to*, the
selectors, and an optional *group*.

*dead* [*limit*]
	Replies *messages*, each with _message_, *group*, *attempts*, *reason*,
	*died_at*, and any *detail* and *body*; and *more*. *died_at* is null for a copy
	that died under release 0.1. *limit* is as for *dump*.

*retry*
	Queues them again, with their attempts reset and no *ttl*. Replies *retried*.

*purge*
	Deletes them. Replies *purged*.

## Order

A group lends its ready copies by *front*, then by highest *priority*, then in
the looper's order. Where priorities or *max_per_topic* are in use, that order
covers the whole backlog: before it lends, the group takes in every message
whose turn has come, as far as memory allows.

*priority*
	A field of *post*: from -128 to 127, by default 0. It has no effect on plain
	subscribers, due times or barriers.

*exclusive*
	A field of *post*, which needs a *key*. If true, the job never runs beside or
	before an earlier one with the same address, key and user.

	When it goes out, earlier copies that are ready or in backoff end as replaced
	(for a repeat, see *REPEATS*). If one is leased, the new job waits until that
	lease ends, while other jobs pass it. The leased one is not retried: if it
	fails, it ends as replaced. Dead copies stay, and one that is retried does not
	run beside the new job.

With *max_per_topic*, each address has that many slots. A copy takes one at its
first lease, and is then _under way_ until it is finished or dead, even through
backoff, *release*, *reschedule* and restarts. So at 1, the jobs of an address
finish in order.

The jobs of one address then start in the looper's order, and priority only
chooses between addresses. Addresses of equal priority take turns: next is the
one that has waited longest, counted from its last start or from when it got a
copy that could start, whichever is later. So a million jobs on one address do
not delay the others.

## Batches

*after_tag*
	A field of *post*: a tag other than the post's own. Once due, the message is
	_blocked_ while any message of its looper with that tag is unfinished or has a
	dead copy. Repeats and wills don't count.

With no such message it goes at once, so post it last. For as long as it has not
gone out, a new message with the tag blocks it again. A job may add more
messages with the tag before it is acknowledged.

A blocked message is pending and its *ttl* runs, but it holds up no other
message, *reached* event or idle turn. When it is released, it takes its place
as if it fell due then, and that is its *when*.

It may have a tag of its own, which makes a chain. If it expires or is dropped
while blocked, the messages that it blocks are dropped too.

# REPEATS

A post with *every* or *cron* makes a _repeat_, which needs a *key* and goes on
until it is removed or replaced. It has one _occurrence_ pending at a time. When
that is handed to a client, expires or is dropped as volatile, the next is
posted with a new *msg*. If that one passes over times of the schedule, it has
their number in *missed*. So after downtime or a pause, one late occurrence goes
out, unless its *ttl* is over.

*every*
	A duration of at least 1. The message is first due after *every*, or as *delay*
	or *at* says. Each later occurrence is due at the first *when* + _k_ × *every*
	that is still to come, on the boot clock. Not with *front* or *notify*.

*cron*, [*tz*]
	A rule of up to 1024 bytes; see *Cron rules*. *tz* is a name in the system's
	database of time zones, such as *Europe/Berlin*, and by default the daemon's
	own zone. Not with *every*, *delay*, *at*, *front*, *max_delay* or *notify*.

	Three defaults differ for such a post: *if_pending* is *declare*, *exclusive*
	is true, and so is *durable* if there is a state directory.

*"if_pending":"declare"*
	Lets a service state its repeats at every start; it needs *every* or *cron*. If
	the pending occurrence has the same *every*, or the same text in *cron* and
	*tz*, it keeps its id and its time, even an overdue one. All its other fields
	become the post's, or their defaults. Otherwise it is replaced.

When a post that does not repeat replaces a repeat, its reply has
*"ended_repeat":true*.

Occurrences do not pile up in a group. Once one has gone out, the copy of an
earlier one is never lent again. If that copy never ran, it ends as replaced. If
it has failed, or is running and then fails, it is dead with its last reason.
Each group keeps only the latest copy of a repeat that died in this way.

No limit refuses an occurrence. Instead, while its looper or user is at a limit,
each copy of the repeat that dies replaces the repeat's oldest dead copy.

## Cron rules

A rule has five fields with blanks between them: minute, hour, day of month,
month and day of week. Each is a list, with commas, of values, ranges _a_-_b_
and asterisks, and a range or an asterisk may be followed by /_step_. A step
that is as large as its range or larger leaves only the first value. Months and
days of the week may be given by their first three letters, in any case, and
Sunday is 0 or 7. *@hourly*, *@daily*, *@midnight*, *@weekly*, *@monthly*,
*@yearly* and *@annually* are rules too.

A day has to match both day fields if either begins with an asterisk, and
otherwise one of them. A rule that never matches is refused.

Each occurrence is an *at*, for the rule's first time after both the present and
the last occurrence's *when*. Its *missed* counts up to 10000.

When summer time begins or ends, an hour is skipped or repeated. A rule whose
minute or hour begins with an asterisk goes by what the clocks show: it does not
run in a skipped hour, and runs in both passes of a repeated one. Any other rule
runs once: at the end of the skipped hour, or in the first pass.

Setting the wall clock back by up to three hours repeats nothing. After a larger
step, the next time is found from the new present. While the clock is unset no
rule fires, and a new one has a *when* of null.

## Time zones

The first post that names a zone waits while its file is read. The daemon holds
up to 2048 zones, and keeps each until it restarts, in use or not. A reload
reads them again, and moves the occurrences whose times have changed.

A zone whose file has gone missing is logged, and stays in use as it was last
read. If it is missing when the daemon starts, each of its repeats keeps the
occurrence that it has. The next one waits, with a *when* of null, until a
reload finds the zone.

# VALUES AND WILLS

## Retained values

*retain*
	A field of *post*. If true, the message does not wait for a taker: at its turn
	it goes to those that there are. It then stays as the _value_ of its address,
	in place of the one before. Not with *volatile*, and a looper's default of that
	does not apply.

A new plain subscription first gets each value that matches, in order of *msg*
and ahead of waiting messages, as a *message* with *"retained":true*. It gets
all of them however slow it is, and never an older value after a newer. They
count towards *count*, and wait while the looper is paused. *"retained":false*
in *subscribe* skips them. A group gets none on joining, and refuses
*"retained":true*.

A value is finished, so it is not pending and holds nothing up. It ends by
*remove*, or at *when* + *ttl*. It counts against the limits. But no limit
refuses a post that replaces a value of the same user, if the post is no larger,
takes effect at once and goes to no group.

*get* *to* [*from*] [*limit*]
	Replies a page of the values that match, and takes nothing. *values* has each
	as a _message_ with its *body*, in order of *msg*, from the first above *from*.
	*next* is the *from* for the next page, or null at the end. *limit* is as for
	*dump*, and a page may be short or empty.

## Wills and tied messages

*"on_close":"post"*
	Makes the post a _will_, which is posted only when its connection ends or
	half-closes. It is checked and counted against the limits now, and the reply's
	*when* is null. Not with *notify* or *unique*.

	It is then posted under a new *msg*, behind all that the connection posted, and
	no limit refuses it. Other posts to its looper wait for that. Only then does its
	*delay* start and its *key* take effect, so a service that comes back in time
	replaces its own "down". A clean stop posts every will, and after a crash the
	next start posts the durable ones.

	Until then, a newer will with the same user, address and key replaces it, and
	*remove* takes it back. It is discarded if its looper quits, if its user loses
	the right *post* at a reload, or if it would replace another user's message
	without the right to.

	With *keep* or *update*, a will does not merge into a tied message whose
	connection has ended or half-closed, but replaces it. A durable will that would
	merge into any other tied message is discarded.

*"on_close":"remove"*
	_Ties_ the message to its connection. When that ends, the message is removed as
	by *remove*, with its later occurrences and its value; a dead copy stays. Not
	with *durable*; nor does its looper's default, or a post that merges into it,
	make it so.

# BARRIERS

A barrier takes its place in the queue at the present time: behind all that is
due and ahead of all that is due later, even if that was posted earlier. It
holds the messages behind it. It does not hold *async* or *front* messages, an
*at* from before it, or a dead copy that is retried. *pause* holds those too.

*barrier* *looper* [*detach*] [*timeout*] [*label*] [*notify*]
	Replies a token, *barrier*. The barrier is lifted when its connection closes,
	unless *detach* is true, and in any case after the duration *timeout*. *label*,
	of up to 255 bytes, appears in *dump*. *notify* asks for the two events below.
	Once it has held a message for *barrier_warning*, it is logged with its owner.

*unbarrier* *barrier*
	Lifts it. Any connection with the right *admin* may.

*reached* event: *barrier*
	Sent once, when all that is ahead has been delivered, acknowledged or dropped,
	has died or, if a barrier, has been lifted.

*lifted* event: *barrier*, *reason*
	It was ended by *timeout*, by *quit*, or by another connection's *unbarrier*.
	*reason* is that word.

# IDLE HANDLERS

A looper is _idle_ when it has no barrier, no due message, and no copy that is
ready or leased in a group. Future and blocked messages, values and copies in
backoff don't count.

A looper is owed one _idle turn_ when it is made, and again after it hands a
message to a client; it is never owed two. It takes the turn as soon as it is
idle and neither paused nor quitting, whether or not it has handlers. One made
in passing has had its first turn before the request that made it.

*idle* *looper* [*keep*] [*now*]
	Adds a handler and replies *idle*. It fires at the next turn and ends, or with
	*keep* at every turn. With *now* its first firing needs no turn, only an idle
	looper.

*unidle* *idle*
	Removes it.

*idle* event: *idle*, *looper*
	Handlers fire in the order in which they were added.

# WATCHING DESCRIPTORS

Send a descriptor over the connection with *SCM_RIGHTS* (see *unix*(7)), with or
before the request. The daemon polls it, and never reads or writes it. It keeps
up to 253 that a connection has not yet used, and lets one user have half of its
own limit on open files. Others are closed, and their *watch* gets *full*.
Should the kernel drop any on the way, it does not say how many: then their
*watch*, and every later one on that connection, gets *full*.

*watch* *to* *events* [*body*] [*detach*]
	Takes the oldest descriptor that the connection has sent and not used, even if
	the request is then refused. Replies *watch*. *events* lists *input*, *output*
	or both; *error*, which includes hang-up, is watched regardless.

	When the descriptor is ready, the daemon disarms the watch and posts a *front*
	message to the address *to*, with *body*, *watch*, *seq* and the *events* that
	occurred. A full looper refuses a new watch, but never a watch's message.

	A watch ends with its looper or its connection. With *detach* it survives the
	connection, and ends when it has fired. A detached watch of a *pidfd_open*(2)
	descriptor posts when that process exits.

*rearm* *watch* *events* [*seq*]
	Arms it again for *events*, or ends it if the list is empty. A watch's *seq*
	starts at 0 and goes up with each *rearm*. Naming an older one gets *stale*,
	and has no effect. A watch has at most one message pending.

*unwatch* *watch*
	Ends it. Either way of ending it withdraws its message, if that has not gone
	out.

# LOOPERS

*create* *looper* [_setting_...]
	Makes the looper, or changes the settings given. Replies *created*, true or
	false. It is *denied* for a looper of the configuration, and for a limit above
	the daemon's. A setting that was never given follows *[looper \*]* in
	*mqd.conf*(5). The settings are:

	*paused* and *quit_allowed*, true or false.

	*max_messages* and *max_bytes*, which limit what it holds; 0 for the daemon's.

	*when_full*, what becomes of a post at those limits; see *Bounded buffers*.

	*max_in_flight*, the most leases that each group may have out; 0 for any
	number.

	*ttl* (0 for none), *volatile* and *durable*, for posts that don't give their
	own.

	*history*, for how long a record is kept of what happens; see *History*.

## Bounded buffers

A looper's *when_full* is *refuse*, the default, or *drop_oldest*. With the
latter, a post that meets the looper's *max_messages* or *max_bytes* makes room
by dropping the messages that fell due first, those in backoff and dead ones
included. It spares leased and future messages, values, wills, pending repeats,
and messages that block another. If the rest is not enough, the post is refused
and nothing is dropped.

## Pausing

*pause* *looper* [*hold*]
	Stops all deliveries and new leases. Every request still works. A plain pause
	lasts until someone resumes. With *hold* it is the connection's own, which ends
	at its *resume* or close.

*paused* event: *looper*
	Sent for a hold, once the looper has no lease out.

*resume* *looper*
	Ends the caller's hold or, if it has none, the plain pause.

## Quitting

*quit* *looper* [*safe*] [*force*]
	Drops everything and exits. Replies *dropped*, the number of messages that it
	has dropped by then.

	With *safe* it drops only what is not yet due, and ends repeats. The looper is
	then _quitting_, and refuses *post*, *barrier*, *idle* and *watch*. It exits
	when it is not paused and has finished every message that no barrier holds,
	through all retries and however long it must wait for a taker. What is held,
	blocked, retained or dead is then dropped. A plain *quit* ends the wait.

	It is *denied* where *quit_allowed* is false, as it always is for *main*, and
	while there are durable messages unless *force* is true.

*quit* event: *looper*, *dropped*
	The looper has exited, and with it its subscriptions, groups, leases, barriers,
	handlers, watches and wills. Every connection that had any of them, or that
	asked for the exit, gets this once. The name is free again, and a configured
	looper is already back, empty.

# LOOKING IN

*status* *looper*
	Replies *looper* and the following.

[[ *field*
:< *meaning*
|  idle, paused, quitting
:  true or false; see *IDLE HANDLERS* and *LOOPERS*
|  polling
:  it is running, and has nothing to hand out just now
|  next
:  the earliest *when* in the future, or null
|  oldest
:  the earliest *when* of what is due and has not gone out, or is ready in a group; or null
|  pending
:  messages that no client has been handed
|  waiting
:  those whose turn has come, and that have no ready taker
|  queued, leased, dead
:  groups' copies: ready or in backoff, with a worker, given up
|  barriers, subscribers
:  how many it has
|  retained, remembered
:  values, and messages that *unique* remembers
|  messages, bytes
:  what counts against its limits
|  max_messages, max_bytes, history
:  the settings in force
|  posted, delivered, dropped
:  messages so far: accepted, handed to a client, expired or dropped
|  acked, failed, died
:  attempts so far that succeeded or failed, and copies given up
|  refused
:  posts so far that got *full*

"So far" is since the daemon started.

*stats* [*groups*]
	Replies *loopers*, the status of each one that the client may see. If *groups*
	is true, each status also has the list *groups* of *dump*, where the client has
	the right *subscribe*. The other fields are the daemon's own:

[[ *field*
:< *meaning*
|  version, now, uptime
:  its release, its time, and how long it has run
|  clients, max_clients
:  connections, and their limit
|  memory, max_memory
:  the bytes that count against that limit, and the limit
|  rss
:  the bytes that are resident
|  wakeups
:  how often it has woken from sleep
|  store_failing
:  with a state directory: whether the disk refuses writes
|  set_aside
:  the folder that a damaged store was moved to, if there is one

## Dump

*dump* *looper* | *to* [_selector_...] [*limit*] [*bodies*]
	Shows where everything is, and why it has not moved. The pattern *to*, which
	may stand with or without *looper*, and the selectors narrow the messages shown.
	*bodies* adds each one's *body*. Replies *looper*, *now*, *paused*, *quitting*,
	the lists below, and *more*, which is true if any list was cut. A list has up
	to *limit* entries, by default 100 and at most 10000, and fewer where the reply
	would be too large for the connection's backlog, or where thousands of patterns
	or groups would make it slow to write.

*queue*
	The barriers, and the messages that have not gone out, in the looper's order.

	A barrier has *barrier*, *when*, *detach*, its owner's *pid* and *uid*, any
	*label*, and *until* if it has a timeout.

	A message has _message_, the other fields of its post that it keeps (such as
	*front*, *every*, *cron*, *ttl* and *durable*), and *state*. That is the first
	of these to fit:

	*future*: it is not yet due.

	*held*: it is behind the barrier *held_by*.

	*paused*: its looper is.

	*blocked*: by *after_tag*. *unfinished* and *dead* count the messages that it
	waits for.

	*waiting*: it has no ready taker. *takers* counts the matching subscriptions,
	all of which are behind with their reading. With *"limited_by":"memory"* it
	waits for memory instead.

*copies*
	The groups' copies, each with _message_, *group*, *attempts*, any last *reason*
	and *detail*, and *state*: *ready*, *backoff* or *leased*. The last two end at
	*until*, and a leased one has its holder's *pid*. A ready one may have
	*limited_by*: the first that applies of *max_per_topic*, *exclusive*,
	*max_in_flight* and *rate*.

*wills*
	Each is a message as in *queue*, with its owner's *pid* in place of a *state*.

*subscribers*
	Each has *sub*, *to*, *pid*, *uid*, *ready*, and *count* if it has one left. A
	member adds *group*, *window*, *leased* and *lease_time*.

*groups*
	Each has *group*, *to*, its settings, *configured*, the counts *members*,
	*ready*, *backing_off*, *leased* and *dead*, and its own *oldest*, *acked*,
	*failed* and *died*.

*idlers*
	Each has *idle*, *keep*, *pid* and *uid*.

*watches*
	Each has *watch*, *to*, *events*, *seq*, *armed*, *detach*, *pid* and *uid*.

*holds*
	The *pid* and *uid* of each connection that holds a pause.

## Scan

*scan* *to* [_selector_...] [*from*] [*limit*] [*bodies*]
	Lists any number of messages, in pages as *get* does. Replies *next*, and in
	*messages* those that are unfinished or have a dead copy. Each is as in
	*dump*'s *queue*, with a list of its *copies*, whose *state* may also be
	*dead*. A message that is there from the first page to the last is listed
	exactly once.

## Monitors

*monitor* [*to*]
	Reports what happens under the pattern *to*, or by default in every looper that
	the client may subscribe to. Replies *sub*. A monitor takes no messages, makes
	no looper and survives a looper's exit. If it falls behind it gets *gap*.

*trace* event: *sub*, *kind*, *looper*, *time*, ...
	The other fields depend on *kind*:

[[ *kind*
:< *fields*
|  post
:  _message_, and any *body* last
|  deliver
:  _message_, the taker's *pid*; for a lease, *group* and *attempt*
|  remove, expire
:  _message_, *outcome*: removed, replaced, dropped or expired
|  ack, nack, dead
:  _message_, *group*, *attempt*; any *reason*, *detail* and *release*
|  retry, purge, reschedule
:  _message_; for a copy, *group* and *attempt*
|  barrier, unbarrier
:  *barrier*, *pid*, *uid*, any *label* and *reason*
|  quit
:  *dropped*

## History

While a looper's setting *history* is above 0, each of its traces is also kept
on disk as an _entry_. That needs a state directory. An entry lasts for the
duration that the setting had when it was made, and outlasts restarts and its
looper. A crash may lose the last second's entries.

Entries expire by the wall clock. Setting it back keeps them longer, and setting
it forward ends them early. So what was written while the clock was unset goes
when it is set.

*history* *to* [_selector_...] [*kind*] [*since*] [*until*] [*before*] [*limit*]
	Replies *entries*, newest first, and *more*. It covers all that happened before
	the request. *since* and *until* are times, both included, and *limit* is as
	for *dump*. If *more* is true, the reply has a *before* to pass in the next
	request. It is *store_failed* if the file cannot be read.

	A request looks at no more than 100000 entries, so a page may be short or
	empty. Entries are found directly by *msg*, *key* and time.

An entry has the fields of its trace, without *event* and *sub*, and with
*entry*, a number that grows within its looper; it may begin anew if the file is
lost or damaged. An *ack* also has the *result*, for a client with the right
*admin*. A *body* or *result* of up to 4 KiB of JSON is kept byte for byte; of a
longer one, only its *size*. An entry that is about no message, such as a
barrier's, matches only a whole looper with no selector.

History never delays a message. Where the disk cannot keep up, one entry of the
kind *gap* stands for the *missed* entries from its *time* to its *until*. A
*gap* matches any pattern, selector and kind, and any times that it overlaps.

# THE DAEMON

*ping*
	Replies *version*, the daemon's as a string; *protocol*, which is 1; and
	*series*, 32 hex digits. Within one series a *msg* never names two messages. A
	daemon starts a new series unless its state directory has one.

*clock* [*advance* | *set*]
	Replies *now*. A daemon started with *--clock manual* begins at the real time,
	cut to a whole millisecond, and stands still. There *advance*, a duration,
	jumps forward, and *set*, a time, changes the wall clock and nothing else.
	Any other daemon answers those two with *denied*.

Only root and the daemon's own user may ask the next two.

*reload*
	Reads the configuration and the time zones again, and replies once they are in
	force. A client left holding something that it no longer has the right to loses
	it, and is disconnected.

*upgrade*
	Executes the program that is now at the daemon's path, and replies its
	*version*. Every connection and all state go on; see *mqd*(8).

# RESTARTS

## Stopping

When told to stop, the daemon hands out nothing more, and allows *stop_grace* for
leases to end and for clients to read their output. It takes new connections for
as long as a lease is out. Leases still out are then
taken back without counting as attempts, watches end, and a reply that still
waits for the disk becomes *store_failed*.

*shutdown* event
	The last line of every connection at a clean stop, unless its client is still
	behind when *stop_grace* ends.

## What is kept

What the next run finds depends on the state directory (see *mqd*(8)). With none,
it finds nothing.

*After a clean stop*
	All that belonged to no connection: loopers with their settings, every message
	in its order, values, what *unique* remembers, groups, attempt counts, dead
	copies and detached barriers.

	A message that was on its way to slow subscribers waits again, unless one of
	them was sent its whole line or it also went to a group. If the daemon crashes
	later, a message that the stop saved and that has gone out since does not come
	back, unless it is durable.

*After a crash or power cut*
	The durable messages, including those that are values or that *unique*
	remembers. Also the loopers' settings, groups, attempt counts and detached
	barriers. No reply waits for those to be written, but they always reach the
	disk before a later durable message.

## Durable messages

A durable message stays on disk until every group is finished with it. If it
went to no group, it stays until its plain copies have been written to their
sockets.

The reply to a request that posts, ends or moves a durable message is held until
the change is on disk, and so is all later output of that connection. Delivery
and *ack* don't wait for the disk. So a durable message can arrive before its
post is confirmed, and can arrive again after a crash.

If the disk refuses a write, the reply is *store_failed*. The change is then
made all the same, in memory, and the daemon keeps trying to write it. Until it
succeeds, durable posts get *full* and everything else works.

## Time while the daemon is down

Time passes while the daemon is down, and what fell due goes out in order when it
is back. A delay keeps its exact deadline within one boot. Over a reboot it turns
into an *at*, reckoned by the wall clock as it was last set.

Only the wall clock can tell how long the machine was down. So the time between
two boots counts only if the clock was set in the first, and only once it is set
again in a later one. Until then delays, repeats, *ttl*s, backoffs and barriers'
timeouts go on with what was left of them, and an *at* waits for the clock. On a
device that boots in 1970 they may be late, but never early.

# RIGHTS AND LIMITS

*mqd.conf*(5) lists the rights that each request needs, and the limits with
their defaults.

## Rights

A request without the right gets *denied*. With the right *post* alone, a user
cannot touch other users' messages:

- *remove*, *reschedule* and *drop_oldest* pass over them.
- A post to another user's key, or over another user's value, is *denied*.
- A message that finds such a value only at its turn is dropped.

The id of a subscription, idle handler or watch works only on the connection
that got it. That of a detached watch works for its user.

## Limits

A request past a limit gets *full*. Nothing that was accepted is dropped to make
room for it, except by *drop_oldest*. Requests that free something are never
refused. A connection past a limit is sent one *full* line, with no *id*, and
closed.

Reaching a limit on memory is logged, once a minute at most, and the refusal
names the looper that holds the most, if the client may see it. These limits
have two reserves:

- The last 64th of each is kept for groups' copies and *reschedule*, so that a
  full daemon can be drained.
- A post may pass *max_memory_per_user* by 256 KiB, or by an eighth if that is
  less, when its body is at most 1 KiB and its looper holds under 64 KiB. So one
  runaway looper does not silence its user's others.

A message whose groups' copies would not fit in memory waits. So do its poster's
later messages to those groups, and the messages that were waiting behind it for
the same pattern. It goes out when memory is freed, or when those groups have
caught up.

# ERRORS

*bad_json*
	The line is not one JSON value in UTF-8. The detail has the byte offset, and the
	reply has no *id*.

*bad_request*
	The line is not an object, or the field that the detail names is missing,
	unknown, repeated, of the wrong type, out of range or in conflict.

*unknown_op*, *bad_address*
	There is no such *op*; the address, pattern or looper's name is malformed or
	too long.

*bad_fd*
	*watch* had no descriptor to take, or got one that cannot be polled, such as a
	regular file, a directory or a connection to the daemon.

*too_large*
	The line is longer than *max_line* or nested too deeply, or a field is over its
	size. The daemon goes on at the next line.

*not_found*
	No such looper, subscription, barrier, idle handler, watch, group or lease, or
	it is another connection's.

*full*
	A limit is reached. The detail names it, and what is using it up.

*quitting*
	The looper is on its way out.

*denied*
	The client lacks the right, or the looper, group or clock does not allow it.

*stale*
	*rearm* named an old *seq*.

*no_store*
	*durable* or *history* was asked of a daemon with no state directory.

*store_failed*
	The change is made, but not yet on disk; or the history cannot be read.

*bad_config*
	*reload* found an error, whose file, line and cause are in the detail. The old
	configuration stays.

*upgrade_failed*
	The old program goes on as it was. The detail has the cause.

# SEE ALSO

*mqctl*(1), *libmqd*(3), *mqd.conf*(5), *mqd*(8), and _android.md_ and
_guarantees.md_ in mqd's documentation

mqd-bridge(8)

# NAME

mqd-bridge - join the loopers of several machines through NATS JetStream

# SYNOPSIS

*mqd-bridge* *--nats* _url_ *--export* _pattern_... [_option_...]

*mqd-bridge* *--nats* _url_ *--import* _pattern_[=_looper_]... [*--share*
_name_] [_option_...]

# DESCRIPTION

*mqd-bridge* moves messages between the local *mqd*(8) and a JetStream stream, on
nats-server 2.9 or later. Programs go on talking to their own mqd. To try it:

```
nats-server --jetstream --addr 127.0.0.1 &
mqd-bridge --nats nats://127.0.0.1 --export 'out/**' \\
    --import 'out/**=jobs' --share demo &
mqctl post out/greeting hello
mqctl sub jobs --count 1
```

Delivery is at least once: after a failure a message may come again, and out of
order. Otherwise each export keeps its looper's order, within each *priority*.

The body, *what*, *tag*, *key*, *priority*, *exclusive* and *retain* cross the
bridge, and act on each machine by itself. A shared import leaves *retain* out,
and a value that was retained before the export's group was made does not cross.

No other field crosses. The id, time and user are those of the importing
bridge's own post. *unique*, *after_tag* and *ttl* act before the export. Each
occurrence of a repeat crosses as an ordinary message, and so does a will once
it is posted.

mqd must be there when the bridge starts, and NATS need not. From then on it
waits for either, for as long as it takes. Each export and import logs "running",
or "waiting" and the cause, on standard error. A backlog takes no memory in the
bridge: an export keeps no bodies, and an import fetches 16 MiB at a time.

## Exports

An export takes messages as the group *nats:*_stream_*:*_pattern_, so delays,
keys and barriers have already applied. It acknowledges each once JetStream has
stored it.

While NATS is away or the stream is full, messages wait in mqd. They use up no
attempts and can still be removed, or replaced unless the bridge has tried them.
Post them as *durable* if they must also outlast a crash of mqd. A cluster of
nats-server 2.10 or 2.11 may go on refusing a message that once found the stream
full, until the stream's duplicate window has passed: the export then resumes up
to two minutes after there is room.

A message that is too large for NATS becomes a dead copy, with its reason: see
*dead* and *retry* in *mqctl*(1).

The group goes on collecting messages while no bridge runs. To end an export for
good, remove the group with *mqctl ungroup*.

## Imports

An import posts each message of the stream that matches _pattern_, under the same
topic, in _looper_ if that is given. It begins with the oldest message that the
stream holds, and after a restart goes on where it was.

By default every machine gets every message. The bridge acknowledges it once mqd
has it on disk, so mqd needs a state directory.

With *--share*, the machines that give the same name and pattern split the
messages. Each holds at most *--window* of them, for as long as the local job
takes, and the job's outcome decides what happens next:

[[ *Outcome*
:< *The message*
|  acked, delivered, removed, replaced
:  is done
|  dead
:  is done, and stays among that machine's dead copies
|  expired, dropped
:  is offered again after 5 seconds
|  mqd stops or crashes
:  is offered again at once
|  the bridge or the machine dies
:  is offered again after *--ack-wait*

In the last two cases the first machine may still run the job too. A machine with
no worker keeps its window of jobs waiting, so stop its bridge with its workers.

A *key* acts on the importing side as well: a message replaces one with the same
address and key that is still pending there.

When mqd refuses a post for lack of room or rights, the message stays in the
stream and the import tries again. Later messages may pass it, and it may then
replace a newer one with its key; where that matters, give *--window 1*. In a
share, a job that keeps finding no room is offered again only after 5 seconds.

A message that mqd could never take is set aside: one whose payload is not JSON,
whose subject or headers can't be read, or that is past *max_line*. The bridge
logs it, posts a record to *mqd-bridge/rejected*, and tells JetStream not to
offer it again. The record has *reason*, *stream*, *seq*, *subject* and, if it
fits, the *payload*, escaped like a header. It is durable where mqd has a state
directory, except with *--in-memory*. The message also stays in the stream,
under *seq*, unless *--retention* deletes it as done.

## Loops

The bridge refuses to start if one of its exports matches what one of its imports
posts, or if two would carry the same message. It does not see the options of
another bridge. Across several, export from one looper and import into another.

# OPTIONS

Durations and sizes are written as in *mqd.conf*(5). A name has up to 64
letters, digits, "-" and "\_".

*--nats* _url_[,_url_...]
	The servers, as *nats://*_host_[:_port_] or *tls://*_host_[:_port_]. It may be
	repeated, for up to 32 servers. The bridge learns the rest of a cluster from the
	first that answers.

*--export* _pattern_, *--import* _pattern_[=_looper_]
	Up to 64 in all, each with connections of its own. An export's pattern has at
	most 185 bytes. The last "=" of an import comes before _looper_.

*--socket* _path_, *--user*
	The mqd to use, as in *mqctl*(1).

*--window* _n_
	How many messages each export and import has under way, at most 10,000. The
	default is 1024, and for a shared import 1: set it to the number of jobs that
	the machine runs at once, or higher for very short jobs.

	A share holds the sum of its machines' windows, unless NATS has a lower
	*max_ack_pending* for the server, account, stream or consumer; the bridge then
	logs it. Where a consumer has 1000, the bridge takes that for the server's
	default, and lifts it.

*--share* _name_
	Share every import of this bridge.

*--ack-wait* _duration_
	How long JetStream waits for a silent machine: 30s unless set. It belongs to
	the consumer, so in a share the last bridge to give it decides. Restart the
	others after lowering it, or their long jobs are offered again.

*--name* _name_
	Names this machine's consumers, and must differ between machines. The default
	is a hash of the socket's path and _/etc/machine-id_, or of the host name where
	there is no machine id. Give one in containers and on cloned disks.

*--in-memory*
	Acknowledge an import that is not shared once mqd has it in memory. A crash of
	mqd then loses it.

*--help*, *--version*
	Print a summary with examples, or the version, and exit.

## The stream

The first bridge to need the stream makes it, on disk, with the subjects of the
loopers that it names. Later bridges add theirs and apply *--max-bytes* and
*--max-age*, and leave every other setting as they find it. A looper belongs to
one stream. A stream that was made by other means is used as it is.

*By default the stream keeps every message*, and when it is full exports wait.
For a flow without end, give *--max-age* or *--retention*.

*--stream* _name_
	The default is *mqd*.

*--max-bytes* _size_
	Refuse new messages past this size: at least 64K, and 1G unless set. The
	servers must have that much room.

*--max-age* _duration_
	Delete messages of this age, imported or not. The duplicate window is never
	longer than this.

*--retention* *limits*|*workqueue*|*interest*
	With *workqueue*, a message is deleted once it is done, and only one import or
	share may match it. With *interest*, it is deleted once every import that
	matches has it, and so at once if there is none yet. The default, *limits*,
	deletes only by age. This is fixed when the stream is made, so give it to every
	bridge.

*--replicas* _n_
	Copies of the stream, fixed likewise: 3 in a cluster, or else 1.

## Security

Secrets are read from files, and a URL that holds one is refused.

*--creds* _file_
	A NATS credentials file, with a user's JWT and seed. It is read again for each
	connection.

*--token-file* _file_, *--login-file* _file_
	A file of one line: a token, or _user_*:*_password_.

*--tls-ca* _file_
	Trust this authority, in PEM, beside the system's. Like a *tls://* URL, it makes
	TLS a must for every server. Certificates and host names are always checked.

*--tls-cert* _file_, *--tls-key* _file_
	Show this certificate to the servers.

In a looper with rights, an import needs *post*, and for its records it needs
that in the looper *mqd-bridge* too. An export needs *admin*, or only
*subscribe* if its group is configured, as in *[group out/\*\*
nats:mqd:out/\*\*]*. Give such a group a large *max_attempts*, as a crash of the
bridge uses one.

# PLAIN NATS CLIENTS

Any NATS client can publish to the stream or consume from it.

*Subject*
	*mqd.*_looper_*.*_segment_..., so _out/a.b/c_ is _mqd.out.a%2Eb.c_. Each byte
	other than an ASCII letter, a digit, "-" or "\_" is written as "%" and two
	upper-case hex digits. Where an import's pattern has a wildcard, unescaped
	UTF-8 is accepted too.

*Payload*
	The body, byte for byte, and so JSON: a text has its quotes. It is empty if
	there is no body. Line ends between the tokens of a payload become spaces.

*Mqd-What*, *Mqd-Priority*, *Mqd-Exclusive*, *Mqd-Retain*, *Mqd-Tag*, *Mqd-Key*
	Headers for the fields that are set. The first two are integers, and the next
	two say "true". In the last two, "%", spaces and all but visible ASCII are
	escaped as in subjects; a reader must decode any "%". Send no header with an
	empty value.

*Nats-Msg-Id*
	Is the same whenever one message is sent again, so the stream stores it once
	within its duplicate window, by default two minutes. It differs between
	machines, and between runs of an mqd that has no state directory.

Consumers are named *all-*_name_*-*_hash_ and *share-*_name_*-*_hash_. They last
until they are deleted in NATS.

# SIGNALS

*SIGTERM*, *SIGINT*
	Take nothing new, give back the shared jobs that have not begun, wait up to a
	minute for the rest, and exit. A second signal ends the wait.

# EXIT STATUS

0 after a signal, 1 if a file can't be used, 2 for a usage error, and 3 if mqd
can't be reached at the start.

# UNITS

*mqd-bridge@*_name_*.service*
	Runs a bridge as the user *mqd-bridge*, who must be able to read the files that
	it names. It takes *OPTIONS* from _/etc/mqd/bridges/name.conf_, an
	*EnvironmentFile=* of *systemd.exec*(5).

# EXAMPLES

On each machine that makes work:

```
mqd-bridge --nats nats://hub --retention workqueue --export 'out/**'
```

On each machine that does it, four jobs at a time:

```
mqd-bridge --nats nats://hub --retention workqueue \\
    --import 'out/**=jobs' --share render --window 4 &
mqctl work jobs --jobs 4 -- ./render
```

A bridge that brings a day's announcements to every machine, in
_/etc/mqd/bridges/news.conf_, for *systemctl enable --now mqd-bridge@news*:

```
OPTIONS=--nats tls://hub --creds /etc/mqd/bridges/news.creds \\
    --stream news --max-age 1d --import news
```

# SEE ALSO

*mqd*(8), *mqctl*(1), *mqd.conf*(5), and _scaling.md_ in mqd's documentation

all: $(BUILD)/mqd

DAEMON_FOLDERS := $(addprefix src/,daemon config store history core calendar proto schema base)
DAEMON_LIBS = $(call libs,libsystemd sqlite3 libcjson)

$(BUILD)/mqd: $(call objects,$(DAEMON_FOLDERS))
	$(LINK) -o $@ $^ $(DAEMON_LIBS)

# On x86, gcc copies and clears short blocks with `rep`, which is slower to start than libc's calls.
NO_REP := $(shell $(CC) -mstringop-strategy=libcall -E - </dev/null >/dev/null 2>&1 && \
	echo -mstringop-strategy=libcall)
$(BUILD)/obj/src/%.o: MQD_CFLAGS += $(NO_REP)

LIBMQD_SONAME := libmqd.so.0
LIBMQD_SOURCES := $(wildcard src/client/*.c src/proto/json*.c) \
	src/proto/encode.c src/base/buffer.c src/base/utf8.c
LIBMQD_OBJECTS := $(patsubst %.c,$(BUILD)/obj/%.pic.o,$(LIBMQD_SOURCES))
OBJCOPY ?= $(call tool,objcopy)
PACKAGES += binutils

.PHONY: libmqd
all: libmqd
libmqd: $(BUILD)/libmqd.so.$(VERSION) $(BUILD)/libmqd.so $(BUILD)/libmqd.a

# The archive must link with any compiler, and objcopy cannot edit intermediate code. So link-time
# optimisation is kept only where a partial link can be told to finish it, as gcc's can.
FINISH_LTO := -flinker-output=nolto-rel
LIBMQD_LTO := $(and $(filter -flto%,$(CFLAGS)), \
	$(shell $(CC) $(FINISH_LTO) -E -x c /dev/null >/dev/null 2>&1 && echo yes))

$(BUILD)/obj/%.pic.o: %.c
	@mkdir -p $(@D)
	$(COMPILE) -fPIC -fno-semantic-interposition $(if $(LIBMQD_LTO),,-fno-lto) -c -o $@ $<

$(BUILD)/libmqd.so.$(VERSION): $(LIBMQD_OBJECTS) src/client/libmqd.map
	$(LINK) -shared -Wl,-soname,$(LIBMQD_SONAME),--version-script,src/client/libmqd.map \
		-o $@ $(LIBMQD_OBJECTS)

$(BUILD)/$(LIBMQD_SONAME): $(BUILD)/libmqd.so.$(VERSION)
	ln -sf $(<F) $@

$(BUILD)/libmqd.so: $(BUILD)/$(LIBMQD_SONAME)
	ln -sf $(<F) $@

# The archive is one object in which only mqd_* is global, so no other name can clash with a
# user's. Section groups are dissolved first, or the linker would discard ours and miss its symbols.
$(BUILD)/obj/libmqd.o: $(LIBMQD_OBJECTS)
	$(CC) $(if $(LIBMQD_LTO),$(CFLAGS) -fPIC $(FINISH_LTO),$(filter -m%,$(CFLAGS))) \
		-r -nostdlib -Wl,--force-group-allocation -o $@ $^
	$(OBJCOPY) --wildcard --keep-global-symbol='mqd_*' $@

$(BUILD)/libmqd.a: $(BUILD)/obj/libmqd.o
	rm -f $@ && $(AR) rcs $@ $<

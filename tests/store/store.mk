# The rig is the daemon's own objects, linked with a disk and clocks that the tests control.
RIG = $(BUILD)/tests/store/rig/mqd
STORE_TESTS := $(patsubst tests/%.c,%,$(wildcard tests/store/test-*.c))

$(RIG): $(call plain_objects,$(DAEMON_FOLDERS)) $(call objects,tests/store/rig)
	@mkdir -p $(@D)
	$(LINK) -Wl,--wrap=malloc -o $@ $^ $(DAEMON_LIBS)

$(addprefix $(BUILD)/tests/,$(STORE_TESTS)): $(BUILD)/obj/tests/store/helpers.o
$(addprefix run-,$(STORE_TESTS)): $(RIG)

# The writer thread, under ThreadSanitizer, which cannot place its shadow on every randomised layout.
.PHONY: test-threads
test-threads: $(BUILD)/tests/store/test-disk
	$(MAKE) BUILD=$(BUILD)/tsan CFLAGS='-O1 -g -fsanitize=thread' $(BUILD)/tsan/tests/store/rig/mqd
	MQD_BUILD=$(abspath $(BUILD)/tsan) TSAN_OPTIONS=halt_on_error=1 \
		$$(setarch -R true 2>/dev/null && echo setarch -R) $<

test: test-threads

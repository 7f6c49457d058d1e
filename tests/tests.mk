# Every tests/*/test-*.c is a Check program, linked with tests/support and with the sources that
# it uses. `make run-core/test-queue` runs one; CK_RUN_CASE narrows it further.
TESTS := $(patsubst tests/%.c,%,$(wildcard tests/*/test-*.c))
TEST_LIBS = check libsystemd libcjson sqlite3
SANITIZE := -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer
PACKAGES += libsqlite3-dev

$(BUILD)/obj/tests/%.o: MQD_CPPFLAGS += -Itests
# With link-time optimisation, every test program would compile all that it uses again.
$(filter-out $(BUILD)/obj/tests/bench/%,$(call objects,tests)): override CFLAGS += -fno-lto
plain_objects = $(patsubst %.o,%$(if $(filter -flto%,$(CFLAGS)),.plain).o,$(call objects,$(1)))

$(BUILD)/obj/%.plain.o: %.c Makefile
	@mkdir -p $(@D)
	$(COMPILE) -fno-lto -c -o $@ $<

$(BUILD)/tests/libtest.a: $(call objects,tests/support) $(filter-out $(BUILD)/obj/src/daemon/main.%, \
		$(call plain_objects,$(DAEMON_FOLDERS) src/client))
	@mkdir -p $(@D)
	$(call step,AR,$@)rm -f $@ && $(AR) rcs $@ $^

$(addprefix $(BUILD)/tests/,$(TESTS)): $(BUILD)/tests/%: $(BUILD)/obj/tests/%.o $(BUILD)/tests/libtest.a
	@mkdir -p $(@D)
	$(LINK) -o $@ $(filter %.o,$^) $(filter %.a,$^) $(call libs,$(TEST_LIBS))

.PHONY: test test-plain test-sanitized $(addprefix run-,$(TESTS))
$(addprefix run-,$(TESTS)): run-%: $(BUILD)/tests/% all
	$(call step,TEST,$*)MQD_BUILD=$(abspath $(BUILD)) $<

test-plain: $(addprefix run-,$(TESTS))

test-sanitized:
	$(MAKE) BUILD=$(BUILD)/asan CFLAGS='-O1 -g $(SANITIZE)' test-plain

test: test-plain test-sanitized

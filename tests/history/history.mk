HISTORY_TESTS := $(patsubst tests/%.c,%,$(wildcard tests/history/test-*.c))

$(addprefix $(BUILD)/tests/,$(HISTORY_TESTS)): $(BUILD)/obj/tests/store/helpers.o
run-history/test-disk: $(BUILD)/tests/store/rig/mqd

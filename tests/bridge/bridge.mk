PACKAGES += nats-server nodejs openssl

BRIDGE_TESTS := $(patsubst tests/%.c,%,$(wildcard tests/bridge/test-*.c))

$(addprefix $(BUILD)/tests/,$(BRIDGE_TESTS)): \
	$(addprefix $(BUILD)/obj/tests/bridge/,bridge.o node.o stand-in.o)
$(BUILD)/tests/bridge/test-subject: $(addprefix $(BUILD)/obj/src/bridge/,percent.o subject.o)

bench-programs: $(BUILD)/bench/direct

$(BUILD)/bench/direct: $(BUILD)/obj/tests/bridge/direct.o
	@mkdir -p $(@D)
	$(LINK) -o $@ $^ $(call libs,libnats)

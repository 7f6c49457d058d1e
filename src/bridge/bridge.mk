PACKAGES += libnats-dev
HAVE_LIBNATS := $(call have,libnats)

.PHONY: no-bridge
all: $(if $(HAVE_LIBNATS),$(BUILD)/mqd-bridge,no-bridge)

no-bridge:
	@echo 'mqd-bridge is left out: pkg-config finds no libnats (on Debian, libnats-dev).' >&2

$(BUILD)/mqd-bridge: $(call objects,src/bridge) $(BUILD)/obj/helpers.a $(BUILD)/libmqd.a
	$(LINK) -o $@ $^ $(call libs,libnats libxxhash)

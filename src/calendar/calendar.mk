# The daemon follows rules, and mqctl reads crontabs.
PACKAGES += tzdata

$(BUILD)/mqd $(BUILD)/obj/helpers.a $(BUILD)/tests/libtest.a $(BUILD)/tests/store/rig/mqd: \
	$(call objects,src/calendar)

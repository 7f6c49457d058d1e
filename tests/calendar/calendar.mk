# `make bench-calendar` times the search for a rule's next time.
PACKAGES += tzdata

$(addprefix $(BUILD)/tests/calendar/test-,crontab next rule zone) \
$(foreach name,crontab rule zone,$(addprefix $(BUILD)/tests/fuzz/,fuzz-$(name) replay-$(name))): \
	$(call objects,src/calendar)

$(BUILD)/bench/calendar: $(BUILD)/obj/tests/calendar/bench-next.o $(call objects,src/calendar) \
		$(BUILD)/obj/helpers.a
	@mkdir -p $(@D)
	$(LINK) -o $@ $^

.PHONY: bench-calendar
bench-calendar: $(BUILD)/bench/calendar
	$<

# `make bench-calendar` times the search for a rule's next time.
$(BUILD)/bench/calendar: $(BUILD)/obj/tests/calendar/bench-next.o $(BUILD)/obj/helpers.a
	@mkdir -p $(@D)
	$(LINK) -o $@ $^

.PHONY: bench-calendar
bench-calendar: $(BUILD)/bench/calendar
	$<

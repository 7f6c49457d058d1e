$(BUILD)/tests/upgrade/test-store: $(BUILD)/obj/tests/store/helpers.o
run-upgrade/test-store: $(RIG)

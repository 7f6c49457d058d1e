PACKAGES += inotify-tools mosquitto-clients tmux zsh
# Installing these starts servers, so the tests that use them are skipped where they are missing.
CI_PACKAGES += mosquitto prometheus

$(BUILD)/tests/mqctl/test-text: $(addprefix $(BUILD)/obj/src/mqctl/,text/body.o text/escape.o text/times.o text/words.o) $(call objects,src/calendar)
$(BUILD)/tests/mqctl/test-options: $(filter-out %/main.o,$(call objects,src/mqctl)) $(BUILD)/obj/libmqd.o
$(BUILD)/tests/mqctl/test-options: TEST_LIBS += ncursesw

PACKAGES += inotify-tools tmux zsh
# For promtool. Installing it starts a server, so the test that uses it also runs without.
CI_PACKAGES += prometheus

$(BUILD)/tests/mqctl/test-text: $(addprefix $(BUILD)/obj/src/mqctl/,text/body.o text/escape.o text/times.o text/words.o) $(call objects,src/calendar)
$(BUILD)/tests/mqctl/test-options: $(filter-out %/main.o,$(call objects,src/mqctl)) $(BUILD)/obj/libmqd.o
$(BUILD)/tests/mqctl/test-options: TEST_LIBS += ncursesw

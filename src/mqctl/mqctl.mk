PACKAGES += libncurses-dev

MQCTL_OBJECTS := $(call objects,src/mqctl)
NCURSES := $(if $(call have,ncursesw),ncursesw)

# Without ncurses there is no `top`.
ifeq ($(NCURSES),)
MQCTL_OBJECTS := $(filter-out %/top.o %/screen.o %/board.o %/closeup.o,$(MQCTL_OBJECTS))
$(BUILD)/obj/src/mqctl/commands/all.o: MQD_CPPFLAGS += -DWITHOUT_NCURSES
endif

# The list of commands is compiled again when ncurses has come or gone.
ifneq ($(file <$(BUILD)/obj/ncurses.stamp),$(or $(NCURSES),none))
.PHONY: $(BUILD)/obj/ncurses.stamp
endif
$(BUILD)/obj/src/mqctl/commands/all.o: $(BUILD)/obj/ncurses.stamp
$(BUILD)/obj/ncurses.stamp:
	@mkdir -p $(@D) && echo $(or $(NCURSES),none) >$@

all: $(BUILD)/mqctl

$(BUILD)/mqctl: $(MQCTL_OBJECTS) $(BUILD)/obj/helpers.a $(BUILD)/libmqd.a
	$(LINK) -o $@ $^ $(if $(NCURSES),$(call libs,$(NCURSES)))

PACKAGES += libncurses-dev

MQCTL_OBJECTS := $(call objects,src/mqctl)
NCURSES := $(if $(call have,ncursesw),ncursesw)

# Without ncurses there is no `top`.
ifeq ($(NCURSES),)
MQCTL_OBJECTS := $(filter-out %/top.o %/screen.o %/board.o %/closeup.o,$(MQCTL_OBJECTS))
$(BUILD)/obj/src/mqctl/commands/all.o: MQD_CPPFLAGS += -DWITHOUT_NCURSES
endif

all: $(BUILD)/mqctl

$(BUILD)/mqctl: $(MQCTL_OBJECTS) $(BUILD)/obj/helpers.a $(BUILD)/libmqd.a
	$(LINK) -o $@ $^ $(if $(NCURSES),$(call libs,$(NCURSES)))

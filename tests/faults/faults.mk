WRAP_ALLOCATOR := $(foreach name,malloc calloc realloc reallocarray aligned_alloc strdup strndup, \
	-Wl,--wrap=$(name))
SIM_USERS := $(addprefix $(BUILD)/tests/, \
	core/test-simulation faults/test-core fuzz/fuzz-core fuzz/replay-core)
RIG_USERS := $(addprefix $(BUILD)/tests/,faults/test-daemon fuzz/fuzz-requests fuzz/replay-requests)

$(SIM_USERS): $(call objects,tests/core/sim) $(BUILD)/obj/tests/core/idle-host.o
$(BUILD)/tests/faults/test-core: $(BUILD)/obj/tests/core/stage.o
$(RIG_USERS): $(BUILD)/obj/tests/faults/rig.o
$(SIM_USERS) $(RIG_USERS): $(BUILD)/obj/tests/faults/fault.o
$(SIM_USERS) $(RIG_USERS): private MQD_CFLAGS += $(WRAP_ALLOCATOR)

PACKAGES += socat

# The examples are built as a user's programs are: on the public header and the shared library.
EXAMPLES := $(patsubst docs/%.c,$(BUILD)/%,$(wildcard docs/examples/*.c))

.PHONY: examples
examples: $(EXAMPLES)

$(EXAMPLES): $(BUILD)/%: docs/%.c include/mqd.h $(BUILD)/libmqd.so
	@mkdir -p $(@D)
	$(LINK) -D_POSIX_C_SOURCE=200809L -Iinclude -o $@ $< \
		-L$(BUILD) -Wl,-rpath,'$$ORIGIN/..' -lmqd $(call libs,libsystemd)

$(BUILD)/examples/post-static: docs/examples/post.c include/mqd.h $(BUILD)/libmqd.a
	@mkdir -p $(@D)
	$(LINK) -Iinclude -o $@ $< $(BUILD)/libmqd.a

run-client/test-examples: $(EXAMPLES) $(BUILD)/examples/post-static

$(addprefix $(BUILD)/,$(basename $(wildcard tests/client/test-*.c))): \
	$(BUILD)/obj/tests/client/helpers.o

$(BUILD)/tests/client/test-memory: private MQD_CFLAGS += \
	-Wl,--wrap=calloc,--wrap=realloc,--wrap=tsearch

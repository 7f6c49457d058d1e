# Every tests/fuzz/fuzz-NAME.c is a libFuzzer target, with its seeds in corpus/NAME.
# `make fuzz` runs each for FUZZ_SECONDS and `make fuzz-json` runs one. What they learn and any
# input that fails are kept in $(BUILD)/fuzz. `make test` only replays the seeds, without clang.
FUZZERS := $(patsubst tests/fuzz/fuzz-%.c,%,$(wildcard tests/fuzz/fuzz-*.c))
FUZZ_SECONDS ?= 600
PACKAGES_fuzz += clang libclang-rt-dev

# $(call fuzz_needs,NAME,SOURCE...) links more sources into a target.
fuzz_needs = $(eval $(addprefix $(BUILD)/tests/fuzz/,fuzz-$(1) replay-$(1)): \
	$(patsubst %.c,$(BUILD)/obj/%.o,$(2)))
$(call fuzz_needs,json,tests/proto/strict.c src/mqctl/text/body.c src/mqctl/text/escape.c)
$(call fuzz_needs,times,src/mqctl/text/times.c)
$(call fuzz_needs,requests,tests/proto/strict.c)

FUZZ_INPUTS = $(BUILD)/obj/tests/fuzz/fuzz-%.o $(BUILD)/tests/libtest.a
FUZZ_LINK = $(LINK) -o $@ $(filter %.o,$^) $(filter %.a,$^) $(call libs,$(TEST_LIBS))

$(FUZZERS:%=$(BUILD)/tests/fuzz/replay-%): $(BUILD)/tests/fuzz/replay-%: $(FUZZ_INPUTS) \
		$(BUILD)/obj/tests/fuzz/replay.o
	@mkdir -p $(@D)
	$(FUZZ_LINK)

$(FUZZERS:%=$(BUILD)/tests/fuzz/fuzz-%): $(BUILD)/tests/fuzz/fuzz-%: $(FUZZ_INPUTS)
	@mkdir -p $(@D)
	$(FUZZ_LINK) -fsanitize=fuzzer

.PHONY: fuzz fuzz-programs $(FUZZERS:%=fuzz-%) $(FUZZERS:%=replay-%)
$(FUZZERS:%=replay-%): replay-%: $(BUILD)/tests/fuzz/replay-%
	$< tests/fuzz/corpus/$*/*

test-plain: $(FUZZERS:%=replay-%)

# Only the product's coverage guides a fuzzer. The models would slow it, and lead it astray.
$(BUILD)/obj/src/%.o: MQD_CFLAGS += $(FUZZ_COVERAGE)

fuzz-programs:
	$(MAKE) BUILD=$(BUILD)/fuzz CC=clang CFLAGS='-O1 -g $(SANITIZE)' \
		FUZZ_COVERAGE=-fsanitize=fuzzer-no-link $(FUZZERS:%=$(BUILD)/fuzz/tests/fuzz/fuzz-%)

$(FUZZERS:%=fuzz-%): fuzz-%: fuzz-programs
	@mkdir -p $(BUILD)/fuzz/corpus/$*
	$(BUILD)/fuzz/tests/fuzz/$@ -max_total_time=$(FUZZ_SECONDS) -print_final_stats=1 \
		-artifact_prefix=$(BUILD)/fuzz/$*- $(addprefix -dict=,$(wildcard tests/fuzz/$*.dict)) \
		$(BUILD)/fuzz/corpus/$* tests/fuzz/corpus/$*

fuzz: $(FUZZERS:%=fuzz-%)

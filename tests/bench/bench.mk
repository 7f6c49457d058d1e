# `make bench` compares mqd with its peers; BENCH passes arguments, as in BENCH=--help.
# `make bench-report` writes that run into docs/performance.md, which also gives the method.
BENCH_PACKAGES += python3 strace nats-server redis-server mosquitto beanstalkd
BENCH_RUN = python3 -B tests/bench

$(BUILD)/bench/load: $(call objects,tests/bench/load) $(BUILD)/libmqd.a $(BUILD)/obj/helpers.a
$(BUILD)/bench/floor: $(BUILD)/obj/tests/bench/floor.o
$(BUILD)/bench/load $(BUILD)/bench/floor:
	@mkdir -p $(@D)
	$(LINK) -o $@ $^

.PHONY: bench bench-programs bench-report
bench-programs: $(addprefix $(BUILD)/,mqd mqctl mqd-bridge bench/load bench/floor bench/calendar)

bench: bench-programs
	$(BENCH_RUN)/run.py --build $(BUILD) $(BENCH)

bench-report:
	$(BENCH_RUN)/report.py $(BUILD)/bench/results.json docs/performance.md

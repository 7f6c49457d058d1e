# The peers of the Python and Node.js packages.
BENCH_PACKAGES += python3-rq nodejs $(NPM_PACKAGE)

bench-programs: $(BUILD)/npm/tests/bench/clients/node_modules

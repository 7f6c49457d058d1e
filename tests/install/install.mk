.PHONY: test-install
test-install: all
	MAKE='$(MAKE)' CC='$(CC)' tests/install/run

PACKAGES_test-portable += musl-tools

.PHONY: test-portable
test-portable: all
	MAKE='$(MAKE)' tests/install/portable $(BUILD)

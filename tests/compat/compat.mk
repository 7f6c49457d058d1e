RELEASE := 8455155
PACKAGES_test-compat += git

.PHONY: test-compat
test-compat: all
	tests/compat/run $(RELEASE) $(abspath $(BUILD))

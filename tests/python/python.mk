# Debian's Python, which sees Debian's pytest even when another is first in $PATH.
PYTHON3 ?= /usr/bin/python3
PACKAGES += python3 python3-pytest
WHEEL_PACKAGES := python3-pip python3-setuptools python3-wheel
PACKAGES_wheel += $(WHEEL_PACKAGES)
PACKAGES_deb += $(WHEEL_PACKAGES) dh-python
PACKAGES_test-install += $(WHEEL_PACKAGES) git

.PHONY: test-python test-install-python wheel
test-python: $(BUILD)/mqd
	$(call step,TEST,python)PATH="$(abspath $(BUILD)):$$PATH" PYTHONPATH=$(abspath src/python) \
		$(PYTHON3) -B -X dev -m pytest -c tests/python/pytest.ini tests/python src/python/example
test: test-python

test-install-python: wheel $(BUILD)/mqd
	PATH="$(abspath $(BUILD)):$$PATH" PYTHON3=$(PYTHON3) \
		tests/python/install $(abspath $(BUILD))/packages/mqd-*.whl
test-install: test-install-python

# From a copy, as setuptools leaves its own files beside the source.
wheel:
	rm -rf $(BUILD)/wheel $(BUILD)/packages/*.whl && mkdir -p $(BUILD) && cp -R src/python $(BUILD)/wheel
	$(call step,WHEEL,$(BUILD)/packages)$(PYTHON3) -m pip wheel --quiet --no-index --no-cache-dir \
		--no-build-isolation --wheel-dir $(BUILD)/packages $(abspath $(BUILD))/wheel

# The Node.js package's tests need only Node.js. Its lints take their tools from npm.
PACKAGES += nodejs
# Node.js from elsewhere than Debian brings its own npm, and conflicts with Debian's.
NPM_PACKAGE := $(if $(shell command -v npm),,npm)
CI_PACKAGES += $(NPM_PACKAGE)
PACKAGES_test-install += $(NPM_PACKAGE)

NODE_TOOLS = $(BUILD)/npm/tests/node/tools/node_modules
# make-operator.mjs is older than these checks.
JAVASCRIPT = $(filter-out tests/bridge/make-operator.mjs, \
	$(call below,docs src tests,*.js) $(call below,docs src tests,*.mjs))

NODE_TESTS = $(wildcard tests/node/*.test.mjs src/node/example/*.test.mjs)

$(BUILD)/npm/%/node_modules: %/package.json %/package-lock.json
	$(call step,NPM,$*)mkdir -p $(@D) && cp $^ $(@D)
	cd $(@D) && npm ci --ignore-scripts --no-audit --no-fund --loglevel=error >/dev/null
	touch $@

.PHONY: test-node test-install-node lint-eslint lint-tsc node-package
test-node: $(BUILD)/mqd
	$(call step,TEST,node)PATH="$(abspath $(BUILD)):$$PATH" node --test $(NODE_TESTS) \
		>$(BUILD)/test-node.log || { cat $(BUILD)/test-node.log; exit 1; }
test: test-node

test-install-node: node-package $(BUILD)/mqd
	PATH="$(abspath $(BUILD)):$$PATH" tests/node/install $(abspath $(BUILD))/packages/mqd-*.tgz
test-install: test-install-node

lint: lint-eslint lint-tsc
lint-eslint: $(NODE_TOOLS)
	NODE_PATH=$(abspath $<) $</.bin/eslint --config tests/node/tools/eslint.config.js $(JAVASCRIPT)
lint-tsc: $(NODE_TOOLS)
	$</.bin/tsc --strict --project src/node --typeRoots $</@types

node-package:
	@mkdir -p $(BUILD)/packages && rm -f $(BUILD)/packages/*.tgz
	$(call step,NPM,$(BUILD)/packages)npm pack --offline --loglevel=error \
		--pack-destination $(abspath $(BUILD))/packages ./src/node >/dev/null

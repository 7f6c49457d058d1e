# `make -j2 lint` runs every static check; `make tidy/src/base/buffer.c` checks one file.
C_FILES = $(shell find src include tests docs -name '*.[ch]')
SCRIPTS = $(shell grep -rlE '^(.!/.*[/ ](ba)?sh\b|. shellcheck shell=)' \
	.ci debian docs src tests --exclude='*.md' --exclude='*.scd')
PYTHON = $(filter-out $(shell grep -v '^.\s' .ci/unlinted-python), $(sort \
	$(call below,.ci debian docs src tests,*.py) $(shell grep -rlIE '^.!/.*[/ ]python' \
	.ci debian docs src tests --exclude='*.md' --exclude='*.scd')))
TYPED_PYTHON = $(filter src/%,$(PYTHON))
# The longest first, so that the last to start does not leave the other cores waiting.
TIDY := $(addprefix tidy/,$(shell ls -S $(filter %.c,$(C_FILES))))
STRICT := $(addprefix strict/,$(call sources,src/*))
LINTS := $(addprefix lint-,format scripts python layers units man warnings tidy)
CI_PACKAGES += clang-format clang-tidy shellcheck flake8 mypy systemd groff-base

.PHONY: lint $(LINTS) $(TIDY) $(STRICT)
lint: $(LINTS)
lint-tidy: $(TIDY)
lint-warnings: $(STRICT)

lint-format:
	clang-format --dry-run --Werror $(C_FILES)

lint-scripts:
	shellcheck --external-sources --source-path=SCRIPTDIR $(SCRIPTS)

lint-python:
	flake8 --max-line-length=100 $(PYTHON)
	$(if $(TYPED_PYTHON),mypy --strict --scripts-are-modules --no-error-summary \
		--enable-incomplete-feature=Unpack --cache-dir=$(BUILD)/mypy $(TYPED_PYTHON))

lint-layers:
	.ci/check-layers docs/architecture.md

lint-units: all
	rm -rf $(BUILD)/units
	$(MAKE) --silent install DESTDIR= PREFIX=$(abspath $(BUILD)/units)
	.ci/check-units $(abspath $(BUILD)/units)

lint-man: man
	! groff -k -t -man -Tutf8 -ww -z $(MAN_PAGES) 2>&1 | grep .

# At its default of 225,000 nodes a function, the analyser alone takes most of CI's time.
$(TIDY): tidy/%:
	clang-tidy --quiet $* -- -std=c17 $(MQD_CPPFLAGS) -Itests -fno-caret-diagnostics \
		-Xclang -analyzer-config -Xclang max-nodes=25000

# Optimised, because gcc finds some faults only then.
$(STRICT): strict/%:
	gcc $(MQD_CPPFLAGS) $(MQD_CFLAGS) -Wconversion -Werror -O2 -S -o /dev/null $*

MAN_PAGES := $(patsubst docs/man/%.scd,$(BUILD)/man/%,$(wildcard docs/man/*.scd))
PACKAGES += scdoc
SCDOC ?= scdoc
HAVE_SCDOC := $(shell command -v $(SCDOC))

# A sed address for the lines of mqd.h that declare a function. Its group is the name.
DECLARATION := /^[a-z].*[ *](mqd_[a-z_]+)\(.*\);$$/
# `man mqd_post` leads to libmqd(3).
MAN_ALIASES := $(patsubst %,$(BUILD)/man/%.3,$(shell sed -En '$(DECLARATION)s//\1/p' include/mqd.h))

# The pages and examples as they are installed.
GUIDES := $(patsubst docs/%,$(BUILD)/doc/%,$(wildcard docs/*.md))
EXAMPLE_FILES := $(patsubst docs/%.md,$(BUILD)/doc/%.md,$(wildcard docs/examples/*.*))

.PHONY: man no-man demo
all: $(if $(HAVE_SCDOC),man,no-man) $(GUIDES) $(EXAMPLE_FILES)
man: $(MAN_PAGES) $(MAN_ALIASES)

no-man:
	@echo 'The manual pages are left out: there is no scdoc.' >&2

$(BUILD)/man/%: docs/man/%.scd
	@mkdir -p $(@D)
	$(call step,MAN,$<)$(SCDOC) <$< >$@

# Its synopsis is the header's declarations, folded to fit a terminal.
$(BUILD)/man/libmqd.3: docs/man/libmqd.3.scd include/mqd.h
	@mkdir -p $(@D)
	$(call step,MAN,$<)sed -En '$(DECLARATION){/.{68}/s/^(.{,66},) /\1\n        /; p}' include/mqd.h | \
		sed -e '/^@DECLARATIONS@$$/{r /dev/stdin' -e 'd}' $< | $(SCDOC) >$@

$(MAN_ALIASES):
	@mkdir -p $(@D) && echo '.so man3/libmqd.3' >$@

# The manual's sources are not installed, so a link to one gives way to the name that `man` knows.
$(BUILD)/doc/%.md: docs/%.md
	@mkdir -p $(@D)
	$(call step,DOC,$<)sed -E -e 's|\[([^]]*\([0-9]\))\]\([^)]*\.scd\)|\1|g' \
		-e 's|\[([^]]*)\]\([^)]*/([^/)]*)\.([0-9])\.scd\)|\1 (\2(\3))|g' $< >$@

demo: all
	@docs/demo $(BUILD)

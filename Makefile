# `make` builds the programs into build/. README.md and docs/testing.md list the other targets.
VERSION := 0.2.0
BUILD ?= build

CFLAGS ?= -O2 -g -flto=auto
# A cross compiler's own tools go with it, so that `make CC=aarch64-linux-gnu-gcc` is enough.
tool = $(shell $(CC) -print-prog-name=$(1))
ifeq ($(origin AR),default)
AR := $(call tool,ar)
endif
ifeq ($(origin PKG_CONFIG),undefined)
PKG_CONFIG := $(or $(shell command -v $$($(CC) -dumpmachine)-pkg-config),pkg-config)
endif
PACKAGES := gcc libc6-dev pkg-config check libsystemd-dev libxxhash-dev libcjson-dev tzdata

MQD_CPPFLAGS = -D_GNU_SOURCE -D_FILE_OFFSET_BITS=64 -D_TIME_BITS=64 \
	-DMQD_VERSION='"$(VERSION)"' -Isrc -Iinclude
MQD_CFLAGS = -std=c17 -pthread -Wall -Wextra
COMPILE = $(call step,CC,$<)$(CC) $(MQD_CPPFLAGS) $(CPPFLAGS) $(MQD_CFLAGS) $(CFLAGS) -MMD -MP
LINK = $(call step,LD,$@)$(CC) $(MQD_CFLAGS) $(CFLAGS) -Wl,--as-needed $(LDFLAGS)

# In a recipe, $(call step,WORD,FILE) prints a short line. `make V=1` prints the commands instead.
LETTER_FLAGS := $(firstword -$(MAKEFLAGS))
ifneq ($(V),1)
.SILENT:
step = $(if $(findstring s,$(LETTER_FLAGS)),,$(info $(1) $(2)))
endif

# $(call below,FOLDER...,PATTERN) names the matching files in those folders and at any depth below.
below = $(foreach folder,$(1),$(wildcard $(folder)/$(2)) \
	$(call below,$(patsubst %/.,%,$(wildcard $(folder)/*/.)),$(2)))
sources = $(strip $(call below,$(1),*.c))
objects = $(patsubst %.c,$(BUILD)/obj/%.o,$(call sources,$(1)))
# Before 2.34, glibc has its timers in librt.
libs = $(shell $(PKG_CONFIG) --libs $(1)) -lrt
# Whether a library is there for the machine that is built for, which pkg-config alone may not know.
have = $(shell flags=$$($(PKG_CONFIG) --libs $(1) 2>/dev/null) && out=$$(mktemp) && { \
	echo 'int main;' | $(CC) $(filter -m%,$(CFLAGS)) $(LDFLAGS) -x c - $$flags -o $$out \
	2>/dev/null && echo yes; rm -f $$out; })

.PHONY: all clean deps
.DELETE_ON_ERROR:
.SECONDARY:
all:

$(BUILD)/obj/%.o: %.c
	@mkdir -p $(@D)
	$(COMPILE) -c -o $@ $<

# These have the version in them.
$(patsubst %.c,$(BUILD)/obj/%.o,$(shell grep -rl --include='*.c' MQD_VERSION src tests)): Makefile

# An archive, so that a client links only those that it uses.
$(BUILD)/obj/helpers.a: $(call objects,src/base src/schema src/calendar src/proto)
	$(call step,AR,$@)rm -f $@ && $(AR) rcs $@ $^

# Each program and each kind of test keeps its rules beside its sources.
include $(wildcard src/*/*.mk docs/*.mk tests/*.mk tests/*/*.mk .ci/*.mk debian/*.mk)
-include $(call below,$(BUILD)/obj,*.d)

clean:
	rm -rf $(BUILD)

# Installing

PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
LIBDIR ?= $(PREFIX)/lib
INCLUDEDIR ?= $(PREFIX)/include
DATADIR ?= $(PREFIX)/share
UNITDIR ?= $(PREFIX)/lib/systemd/system
# Under share/, systemd finds user units with PREFIX=$HOME/.local too.
USERUNITDIR ?= $(DATADIR)/systemd/user
ZSHDIR ?= $(DATADIR)/zsh/site-functions
SYSUSERSDIR ?= $(PREFIX)/lib/sysusers.d

# Without libnats the bridge is not built, and its unit and pages stay out with it.
ABSENT = $(if $(wildcard $(BUILD)/mqd-bridge),,mqd-bridge)
present = $(foreach file,$(1),$(if $(findstring $(ABSENT),$(notdir $(file))),,$(file)))

# Nor are there any pages without scdoc; but those of an earlier build are uninstalled.
pages = $(if $(HAVE_SCDOC)$(filter uninstall,$@),$(filter %.$(1),$(MAN_PAGES) $(MAN_ALIASES)))

# $(call manifest,ACTION) does ACTION_file, ACTION_template or ACTION_link to all that is installed.
define manifest
$(call $(1)_file,$(BINDIR),$(addprefix $(BUILD)/,mqd mqctl mqd-bridge),755)
$(call $(1)_file,$(LIBDIR),$(BUILD)/libmqd.so.$(VERSION) $(BUILD)/libmqd.a)
$(call $(1)_link,$(LIBDIR),$(BUILD)/libmqd.so.0 $(BUILD)/libmqd.so)
$(call $(1)_file,$(INCLUDEDIR),include/mqd.h)
$(call $(1)_template,$(LIBDIR)/pkgconfig,src/client/mqd.pc.in)
$(call $(1)_template,$(UNITDIR),$(wildcard systemd/system/*))
$(call $(1)_template,$(USERUNITDIR),$(wildcard systemd/user/*))
$(call $(1)_file,$(SYSUSERSDIR),$(wildcard systemd/sysusers.d/*))
$(call $(1)_file,$(DATADIR)/bash-completion/completions,src/mqctl/completion/mqctl.bash)
$(call $(1)_file,$(ZSHDIR),src/mqctl/completion/_mqctl)
$(call $(1)_file,$(DATADIR)/doc/mqd,$(wildcard conf/* docs/*.svg) $(GUIDES))
$(call $(1)_file,$(DATADIR)/doc/mqd/examples,$(EXAMPLE_FILES))
$(call $(1)_file,$(DATADIR)/man/man1,$(call pages,1))
$(call $(1)_file,$(DATADIR)/man/man3,$(call pages,3))
$(call $(1)_file,$(DATADIR)/man/man5,$(call pages,5))
$(call $(1)_file,$(DATADIR)/man/man7,$(call pages,7))
$(call $(1)_file,$(DATADIR)/man/man8,$(call pages,8))
endef

FILL = sed $(foreach name,PREFIX BINDIR LIBDIR INCLUDEDIR VERSION,-e 's|@$(name)@|$($(name))|g')
install_file = $(if $(2),$(call step,INSTALL,$(DESTDIR)$(1))install -D -m $(or $(3),644) -t '$(DESTDIR)$(1)' $(call present,$(2)))
install_link = cp -fP $(2) '$(DESTDIR)$(1)'
install_template = $(call step,INSTALL,$(DESTDIR)$(1))for file in $(call present,$(2)); do \
	$(FILL) $$file | install -D -m 644 /dev/stdin "$(DESTDIR)$(1)/$$(basename $$file .in)" || exit; done
uninstall_file = rm -f $(foreach file,$(notdir $(2:.in=)),'$(DESTDIR)$(1)/$(file)')
uninstall_link = $(uninstall_file)
uninstall_template = $(uninstall_file)
SYSTEM_WIDE = $(if $(DESTDIR),,$(filter /usr /usr/local,$(PREFIX:/=)))

.PHONY: install uninstall
install: all
	$(call manifest,install)
	$(if $(SYSTEM_WIDE),-ldconfig)
	$(if $(SYSTEM_WIDE),@echo 'To start: systemd-sysusers && systemctl enable --now mqd.socket')

uninstall:
	$(call manifest,uninstall)
	-rmdir '$(DESTDIR)$(DATADIR)/doc/mqd/examples' '$(DESTDIR)$(DATADIR)/doc/mqd'
	$(if $(SYSTEM_WIDE),-ldconfig)

# Debian packages: `make deps GOAL...` installs those of PACKAGES and PACKAGES_GOAL that are missing

PACKAGES_lint += $(CI_PACKAGES)
PACKAGES_bench += $(BENCH_PACKAGES)
WANTED = $(sort $(PACKAGES) $(foreach goal,$(MAKECMDGOALS),$(PACKAGES_$(goal))))
AS_ROOT = $(if $(filter 0,$(shell id -u)),,sudo)
APT_GET = $(AS_ROOT) env DEBIAN_FRONTEND=noninteractive apt-get -o DPkg::Lock::Timeout=300
DRY_RUN := $(findstring n,$(LETTER_FLAGS))

deps: ; @:
ifneq ($(filter deps,$(MAKECMDGOALS)),)
MISSING := $(shell for name in $(WANTED); do \
	dpkg-query -Wf '$${db:Status-Status}\n' $$name 2>/dev/null | grep -qx installed || echo $$name; done)
endif

# Make brings an included file up to date before any goal, even with -j, and then starts again:
# so every rule sees the new packages.
ifneq ($(if $(MAKE_RESTARTS)$(DRY_RUN),,$(MISSING)),)
include $(BUILD)/deps.stamp
$(BUILD)/deps.stamp: deps
	$(if $(filter %:i386,$(MISSING)),$(AS_ROOT) dpkg --add-architecture i386)
	-$(APT_GET) update
	$(APT_GET) install -y --no-install-recommends $(MISSING)
	@mkdir -p $(@D) && touch $@
endif

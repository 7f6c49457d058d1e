# The same tests on other builds, each in a folder of its own. Run one as `make deps test-clang`.
.PHONY: test-hardened test-clang test-32 coverage

PACKAGES_test-hardened += dpkg-dev
hardening = $(shell DEB_BUILD_MAINT_OPTIONS=hardening=+all dpkg-buildflags --get $(1))
test-hardened:
	$(MAKE) BUILD=$(BUILD)/hardened test-plain \
		$(foreach name,CPPFLAGS CFLAGS LDFLAGS,$(name)='$(call hardening,$(name))')

PACKAGES_test-clang += clang libclang-rt-dev
test-clang:
	$(MAKE) BUILD=$(BUILD)/clang CC=clang CFLAGS='-O2 -g' test

PACKAGES_test-32 += gcc-multilib $(addsuffix :i386,check $(filter lib%-dev,$(PACKAGES)))
test-32:
	PKG_CONFIG_LIBDIR=/usr/lib/i386-linux-gnu/pkgconfig:/usr/share/pkgconfig \
		$(MAKE) BUILD=$(BUILD)/i386 CFLAGS='-m32 -O2 -g' test-plain

PACKAGES_coverage += gcovr
# Tests run programs as other users too, who may not be able to write to the build, or even to reach
# it. So the counts go to a temporary folder, whose files are made beforehand and open to all.
COVERED = $(abspath $(BUILD))/coverage/obj
coverage:
	rm -f $(call below,$(COVERED)/src,*.gcda)
	counts=$$(mktemp -d) && trap 'rm -rf $$counts' EXIT && chmod 755 $$counts && \
	(umask 022 && mkdir -p $(addprefix $$counts$(COVERED)/,$(sort $(dir $(call sources,src/*)))) && umask 0 && \
		for file in $(call sources,src/*); do touch $$counts$(COVERED)/$${file%.c}.gcda; done) && \
	GCOV_PREFIX=$$counts $(MAKE) BUILD=$(BUILD)/coverage \
		CFLAGS='-O0 -g --coverage -fprofile-update=atomic' test-plain && \
	find $$counts -type f -empty -delete && cp -r $$counts$(COVERED)/src $(COVERED)
	@mkdir -p $(BUILD)/coverage/report
	gcovr --filter src/ --txt - --html-details $(BUILD)/coverage/report/index.html $(BUILD)/coverage
	@echo 'Line by line: $(BUILD)/coverage/report/index.html'

# `make deb` builds the packages into $(BUILD)/deb from a copy of the tree, and checks them.
DEB_TREE = $(BUILD)/deb/mqd-$(VERSION)
PACKAGES_deb += build-essential debhelper lintian \
	$(if $(filter 12.%,$(file </etc/debian_version)),systemd,systemd-dev)

.PHONY: deb
deb:
	test "$$(dpkg-parsechangelog -S Version)" = $(VERSION) # debian/changelog needs the new version
	rm -rf $(BUILD)/deb && mkdir -p $(DEB_TREE)
	cp -R Makefile $(wildcard README.md) conf debian docs include src systemd tests $(DEB_TREE)
	cd $(DEB_TREE) && env -u MAKEFLAGS -u BUILD -u CFLAGS \
		DEB_BUILD_OPTIONS='nocheck noautodbgsym' dpkg-buildpackage -b -uc -Pnocheck
	lintian --allow-root --fail-on error $(BUILD)/deb/*.changes
	tests/python/install-deb $(abspath $(BUILD))/deb

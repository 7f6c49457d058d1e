# `make test-systemd` tries the packages under real systemd, in a qemu guest. Building its image
# needs root, once; GUEST_IMAGE=DIR keeps it elsewhere.
GUEST_IMAGE ?= $(BUILD)/guest
GUEST_PAYLOAD = $(BUILD)/guest-payload
PACKAGES_test-systemd += $(PACKAGES_deb) qemu-system-x86 mmdebstrap e2fsprogs systemd

$(GUEST_IMAGE)/disk: tests/systemd/make-image
	@mkdir -p $(@D)
	$(AS_ROOT) $< $(@D)

.PHONY: test-systemd
test-systemd: deb $(GUEST_IMAGE)/disk
	rm -rf $(GUEST_PAYLOAD) && mkdir -p $(GUEST_PAYLOAD)
	cp tests/systemd/guest/* $(BUILD)/deb/mqd*.deb $(BUILD)/deb/libmqd*.deb $(GUEST_PAYLOAD)
	tests/systemd/boot $(GUEST_IMAGE) $(GUEST_PAYLOAD) first-boot second-boot

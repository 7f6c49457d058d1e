# `make soak` abuses a private daemon for half an hour; SOAK passes arguments, as in SOAK=--help.
PACKAGES_soak += python3

.PHONY: soak
soak: $(BUILD)/mqd $(BUILD)/mqctl $(BUILD)/tests/store/rig/mqd
	python3 -B tests/soak/run.py --build $(BUILD) $(SOAK)

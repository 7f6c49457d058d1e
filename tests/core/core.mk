$(addprefix $(BUILD)/tests/core/test-,android cost delivery groups jobs loopers state time): \
	$(BUILD)/obj/tests/core/stage.o $(BUILD)/obj/tests/core/idle-host.o


# `make test-faults` runs the tests behind docs/reliability.md, which `make test` includes. With
# EXHAUSTIVE=1 the larger runs fail every allocation too, where otherwise they pick some.

.PHONY: test-faults
test-faults: all
	$(Q)$(PYTEST) tests/faults

$(BUILD)/check/reblock: $(BUILD)/obj/tests/faults/reblock.o $(call archives,$(BUILD),libformat)
	$(call say,LD)
	@mkdir -p $(@D)
	$(Q)$(CC) $(CFLAGS) $(LDFLAGS) -pthread -o $@ $^ $(libformat_LIBS)

# `make promises` adds today's symbols, options, subcommands and columns to the lists in
# tests/golden, from which no later release may drop one.

.PHONY: promises
promises: all
	$(Q)BUILD=$(abspath $(BUILD)) $(PYTHON) -B tests/e2e/test_promises.py

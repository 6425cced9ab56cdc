# `make demo` profiles the system's sqlite3 in build/demo, and queries the result.

.PHONY: demo
demo:
	@tests/packages/install.sh build demo
	@$(MAKE) -j$(JOBS) all
	@tools/demo/demo.sh $(BUILD)

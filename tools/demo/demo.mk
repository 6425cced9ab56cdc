# `make demo` profiles a real program in build/demo, and queries the result.

$(BUILD)/demo/shop: tools/demo/shop.c
	$(call say,CC)
	@mkdir -p $(@D)
	$(Q)$(CC) $(CFLAGS) $(CPPFLAGS) $(LDFLAGS) -pthread -o $@ $< -l:libsqlite3.a -lm -ldl

.PHONY: demo
demo:
	@tests/packages/install.sh build demo
	@$(MAKE) -j$(JOBS) all $(BUILD)/demo/shop
	@tools/demo/demo.sh $(BUILD)

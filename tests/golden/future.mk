# $(BUILD)/future/N/PROGRAM is PROGRAM with the migrations of future.c, N versions ahead.

define future_rule
$(BUILD)/future/%/$(1): tests/golden/future.c $(BUILD)/obj/$($(1)_DIR)/main.o \
		$(call archives,$(BUILD),$(1))
	$$(call say,LD)
	@mkdir -p $$(@D)
	$$(Q)$$(CC) $$(CFLAGS) $$(BASE_FLAGS) -DAHEAD=$$* $$(LDFLAGS) -o $$@ $$^ $$($(1)_LIBS)
endef

$(foreach p,perf2sql perfq,$(eval $(call future_rule,$(p))))

# The test suites: Check suites in tests/unit/PART, plain and under the sanitizers, then pytest.

ASAN_FLAGS := -O1 -g -fsanitize=address -fsanitize=undefined -fno-sanitize-recover=all
TSAN_FLAGS := -O1 -g -fsanitize=thread
CHECK_LIBS := -lcheck_pic -lsubunit -lm
UNIT_PARTS := $(foreach p,$(PARTS),$(if $(wildcard tests/unit/$(p)/*.c),$(p)))

# $(call unit_rules,DIR,COMPILER AND FLAGS,PART)
define unit_rules
$(1)/check/$(3): $$(patsubst %.c,$(1)/obj/%.o,$$(wildcard tests/unit/*.c) \
		$$(call files_in,tests/unit/$(3),*.c)) $$(call archives,$(1),$(3))
	$$(call say,LD)
	@mkdir -p $$(@D)
	$$(Q)$(2) $$(LDFLAGS) -pthread -o $$@ $$^ $$($(3)_LIBS) $$(CHECK_LIBS)
endef

$(eval $(call variant,$(BUILD)/asan,$$(CC) $$(ASAN_FLAGS)))
$(eval $(call variant,$(BUILD)/tsan,$$(CC) $$(TSAN_FLAGS)))
$(foreach p,$(UNIT_PARTS), \
	$(eval $(call unit_rules,$(BUILD),$$(CC) $$(CFLAGS),$(p))) \
	$(eval $(call unit_rules,$(BUILD)/asan,$$(CC) $$(ASAN_FLAGS),$(p))))

UNIT_PROGRAMS := $(foreach dir,$(BUILD) $(BUILD)/asan,$(UNIT_PARTS:%=$(dir)/check/%))

.PHONY: test test-programs test-unit test-e2e
test:
	@tests/packages/install.sh build test
	@$(MAKE) -j$(JOBS) test-programs
	@$(MAKE) test-unit test-e2e test-faults

test-programs: all $(UNIT_PROGRAMS)

test-unit: $(UNIT_PROGRAMS)
	$(Q)set -e; for suite in $^; do echo $$suite; $$suite; done

test-e2e: all
	$(Q)BUILD=$(abspath $(BUILD)) $(PYTHON) -m pytest tests/e2e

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
$(eval $(call unit_rules,$(BUILD)/tsan,$$(CC) $$(TSAN_FLAGS),perf2sql))

UNIT_PROGRAMS := $(foreach dir,$(BUILD) $(BUILD)/asan,$(UNIT_PARTS:%=$(dir)/check/%))

# What pytest's tests would otherwise build one at a time, as they come to need it.
TESTED_BUILDS = $(addprefix $(BUILD)/,asan/bin/rec tsan/bin/rec tsan/bin/perf2sql static/rec \
	tsan/check/perf2sql check/reblock $(FUZZ_TARGETS:%=asan/replay/%)) library

PYTEST = BUILD=$(abspath $(BUILD)) $(PYTHON) -m pytest
HAS_XDIST = $(shell $(PYTHON) -c 'import xdist' 2>/dev/null && echo yes)
# A file's tests stay in one process, so that its fixtures are made once.
IN_PARALLEL = $(if $(HAS_XDIST),-n $(JOBS) --dist loadfile)

.PHONY: check test test-programs test-unit test-python $(UNIT_PROGRAMS:%=%.run)
check:
	@tests/packages/install.sh build test
	@$(MAKE) -j$(JOBS) --output-sync all $(UNIT_PARTS:%=$(BUILD)/check/%.run)
	$(Q)$(PYTEST) tests/e2e tests/faults -m 'not slow and not alone' $(IN_PARALLEL)

test:
	@tests/packages/install.sh build demo test
	@$(MAKE) -j$(JOBS) test-programs $(TESTED_BUILDS)
	@$(MAKE) -j$(JOBS) --output-sync test-unit
	@$(MAKE) test-python

test-programs: all $(UNIT_PROGRAMS)

test-unit: $(UNIT_PROGRAMS:%=%.run)

$(UNIT_PROGRAMS:%=%.run): %.run: %
	$(Q)echo $< && $<

test-python: all
	$(Q)$(PYTEST) tests/e2e tests/faults -m 'not alone' $(IN_PARALLEL); status=$$?; \
		$(PYTEST) tests/e2e tests/faults -m alone && exit $$status

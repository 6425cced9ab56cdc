# Format, layers, warnings as errors, and the linters. Each C file is checked once per change:
# `make build/lint/recorder/main.c.ok` checks just that one.

SOURCE_DIRS := libformat recorder converter tools spec tests
C_FILES := $(call files_in,$(SOURCE_DIRS),*.[ch])
# A kernel module, which needs the headers of the kernel that it is for.
MODULE_FILES := tests/vm/tracer.c
PYTHON_FILES := $(call files_in,$(SOURCE_DIRS),*.py)
TYPED_PYTHON_FILES := $(filter-out tests/%,$(PYTHON_FILES))
LINT_FLAGS := $(BASE_FLAGS) -DREC_HAVE_PFM

$(BUILD)/lint/%.c.ok: %.c .clang-tidy | $(EMBEDDED)
	$(call say,LINT)
	@mkdir -p $(@D)
	$(Q)$(CC) $(LINT_FLAGS) -O2 -Werror -MMD -MP -MT $@ -MF $@.d -S -o /dev/null $<
	$(Q)clang-tidy --quiet $< -- $(LINT_FLAGS) >$@.log 2>&1 || { cat $@.log; false; }
	@touch $@

$(BUILD)/lint/%.bpf.c.ok: %.bpf.c $(BUILD)/gen/%.bpf.inc .clang-tidy
	$(call say,LINT)
	@mkdir -p $(@D)
	$(Q)$(CLANG) $(BPF_FLAGS) -Werror -S -o /dev/null $<
	$(Q)clang-tidy --quiet $< -- $(BPF_FLAGS) >$@.log 2>&1 || { cat $@.log; false; }
	@touch $@

-include $(call files_in,$(BUILD)/lint,*.d)

.PHONY: lint lint-c lint-layers lint-scripts format
lint:
	@tests/packages/install.sh build test lint
	@$(MAKE) -j$(JOBS) lint-layers lint-scripts lint-c

lint-c: $(patsubst %,$(BUILD)/lint/%.ok,$(filter-out %.h $(MODULE_FILES) $(LEFT_OUT),$(C_FILES)))
	$(Q)clang-format --dry-run -Werror $(C_FILES)

lint-layers:
	$(Q)$(PYTHON) tests/layers.py libformat $(libformat_DIR)

lint-scripts:
	$(Q)shellcheck .ci/run $(call files_in,$(SOURCE_DIRS),*.sh)
	$(Q)NODE_PATH=/usr/share/nodejs eslint --format unix tools/perfq/flame/page
	$(Q)$(PYTHON) -m flake8 $(PYTHON_FILES)
	$(Q)$(if $(TYPED_PYTHON_FILES),$(PYTHON) -m mypy --strict --ignore-missing-imports \
		--cache-dir $(BUILD)/mypy $(TYPED_PYTHON_FILES))

format:
	$(Q)clang-format -i $(C_FILES)

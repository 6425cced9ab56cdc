# `make fuzz` runs each libFuzzer target for FUZZ_SECONDS; `make fuzz-NAME` runs one. What they
# learn stays in build/fuzz/corpus, and an input that fails is saved in build/fuzz/findings.
# A target runs in the folder of the seeds, which also has the files that they refer to.
#
# build/asan/replay/NAME is the same target without libFuzzer: `make test` runs it on the seeds
# and on tests/fuzz/regressions/NAME.

FUZZ_SECONDS ?= 600
FUZZ_CC = clang $(ASAN_FLAGS) -fsanitize=fuzzer-no-link
FUZZ_TARGETS := container perfdata samples event_syntax jit spe converter

# The part that each target links, and the sources that it shares with another.
container_FUZZES := recfile
perfdata_FUZZES := recfile
samples_FUZZES := perf2sql
event_syntax_FUZZES := rec
jit_FUZZES := perf2sql
spe_FUZZES := perf2sql
converter_FUZZES := perf2sql
container_SHARES := recording
perfdata_SHARES := recording

$(eval $(call variant,$(BUILD)/fuzz,$$(FUZZ_CC)))

# $(call fuzz_program,PROGRAM,DIR,COMPILER AND FLAGS,TARGET,MORE SOURCES)
define fuzz_program
$(1): $(patsubst %,$(2)/obj/tests/fuzz/%.o,$(4) $($(4)_SHARES) $(5) fuzz) \
		$$(call archives,$(2),$($(4)_FUZZES))
	$$(call say,LD)
	@mkdir -p $$(@D)
	$$(Q)$(3) $$(LDFLAGS) -pthread -o $$@ $$^ $$($($(4)_FUZZES)_LIBS)
endef

# $(call replay_programs,DIR,COMPILER AND FLAGS)
replay_programs = $(foreach t,$(FUZZ_TARGETS), \
	$(eval $(call fuzz_program,$(1)/replay/$(t),$(1),$(2),$(t),replay)))

$(foreach t,$(FUZZ_TARGETS),$(eval $(call fuzz_program,$(BUILD)/fuzz/bin/$(t),$(BUILD)/fuzz, \
	$$(FUZZ_CC) -fsanitize=fuzzer,$(t))))
$(call replay_programs,$(BUILD),$$(CC) $$(CFLAGS))
$(call replay_programs,$(BUILD)/asan,$$(CC) $$(ASAN_FLAGS))

.PHONY: fuzz fuzz-seeds $(FUZZ_TARGETS:%=fuzz-%)
fuzz:
	@tests/packages/install.sh build test fuzz
	@$(MAKE) -j$(JOBS) all $(FUZZ_TARGETS:%=$(BUILD)/fuzz/bin/%)
	@$(MAKE) $(FUZZ_TARGETS:%=fuzz-%)

fuzz-seeds: $(BUILD)/bin/recfile
	$(Q)BUILD=$(abspath $(BUILD)) PYTHONPATH=tests/e2e:tests/faults \
		$(PYTHON) tests/fuzz/seeds.py $(BUILD)/fuzz/seeds

$(FUZZ_TARGETS:%=fuzz-%): fuzz-%: $(BUILD)/fuzz/bin/% fuzz-seeds
	@mkdir -p $(BUILD)/fuzz/corpus/$* $(BUILD)/fuzz/findings
	$(Q)cd $(BUILD)/fuzz/seeds && ../bin/$* -max_total_time=$(FUZZ_SECONDS) -timeout=20 \
		-max_len=16384 -close_fd_mask=3 -print_final_stats=1 -artifact_prefix=../findings/$*- \
		../corpus/$* $* $(abspath $(wildcard tests/fuzz/regressions/$*))

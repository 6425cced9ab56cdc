# make bench                 the default benchmarks, each beside its peer
# make bench ONLY="a b"      just these, long ones included; ONLY=list names them all
# make bench SCALE=0.1       a tenth of the work, for a quick look

.PHONY: bench
bench:
	@tests/packages/install.sh build bench
	@$(MAKE) -j$(JOBS) all
	$(Q)BUILD=$(abspath $(BUILD)) SCALE=$(or $(SCALE),1) PYTHONPATH=$(CURDIR)/tests/e2e \
		$(PYTHON) tests/bench/run.py $(ONLY)

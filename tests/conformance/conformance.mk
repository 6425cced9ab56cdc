# `make conformance-files` writes the files of the cases that are new in generate.py.

.PHONY: conformance-files
conformance-files: $(BUILD)/bin/recfile
	$(Q)BUILD=$(abspath $(BUILD)) PYTHONPATH=tests/e2e:tests/faults \
		$(PYTHON) tests/conformance/generate.py

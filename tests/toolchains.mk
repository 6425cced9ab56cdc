# `make toolchains` installs, from conda-forge, versions of Go and elfutils that differ from the
# system's, and each Python that rec can walk. Without them some tests of names are skipped.

PYTHONS := 3.10 3.11 3.12 3.13 3.14

.PHONY: toolchains
toolchains:
	@tests/packages/conda.sh $(BUILD)/toolchains go-nocgo=1.26 elfutils=0.192
	@$(foreach v,$(PYTHONS),tests/packages/conda.sh $(BUILD)/pythons/$(v) python=$(v) &&) \
		tests/packages/conda.sh $(BUILD)/pythons/3.14t python-freethreading=3.14

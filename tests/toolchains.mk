# `make toolchains` installs, from conda-forge, versions of Go and elfutils that differ from the
# system's. Without them some tests of names are skipped.

.PHONY: toolchains
toolchains:
	@tests/packages/conda.sh $(BUILD)/toolchains go-nocgo=1.26 elfutils=0.192

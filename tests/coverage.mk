# `make coverage` builds everything again under build/coverage with gcov's counters, runs the test
# suites there, and reports the share of branches taken in each part. It fails if libformat's is
# below 90%. build/coverage/branches.txt has each file, with the lines that have an untaken branch.
#
# `make coverage-report` reports again, on whatever has run since.

COVERAGE := $(BUILD)/coverage
COVERAGE_FLAGS := -O0 -g --coverage -fprofile-update=atomic
LIBFORMAT_BRANCH_FLOOR := 90
# These test other builds than the one with counters.
NOT_COUNTED := --ignore=tests/e2e/test_install.py --ignore=tests/e2e/test_cross.py

.PHONY: coverage coverage-build coverage-run coverage-report
coverage:
	@tests/packages/install.sh build test coverage
	@$(MAKE) -j$(JOBS) coverage-build
	$(Q)find $(COVERAGE) -name '*.gcda' -delete
	@$(MAKE) coverage-run; status=$$?; $(MAKE) coverage-report && exit $$status

coverage-build:
	@$(MAKE) BUILD=$(COVERAGE) CFLAGS='$(COVERAGE_FLAGS)' all $(UNIT_PARTS:%=$(COVERAGE)/check/%) \
		$(FUZZ_TARGETS:%=$(COVERAGE)/replay/%)

# A program that a test runs as another user cannot store its counts, and must not say so.
coverage-run:
	$(Q)set -e; for part in $(UNIT_PARTS); do $(COVERAGE)/check/$$part; done
	$(Q)BUILD=$(abspath $(COVERAGE)) CFLAGS='$(COVERAGE_FLAGS)' GCOV_ERROR_FILE=/dev/null \
		COVERAGE=1 $(PYTHON) -m pytest $(NOT_COUNTED) tests/e2e tests/faults

coverage-report:
	$(Q)gcovr -j $(JOBS) --branches --exclude tests/ --exclude $(BUILD)/ \
		--object-directory . --txt $(COVERAGE)/branches.txt --csv $(COVERAGE)/branches.csv \
		$(COVERAGE)/obj
	$(Q)awk -F, -v floor=$(LIBFORMAT_BRANCH_FLOOR) -f tests/coverage.awk $(COVERAGE)/branches.csv

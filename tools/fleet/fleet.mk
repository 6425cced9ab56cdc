# `make test-fleet` tests ingest.py on real Spark, and `make fleet-cost` measures it. Spark, a JDK,
# Arrow and DuckDB come from conda-forge, once, into FLEET_ENV.

FLEET_ENV ?= $(HOME)/.cache/perf2sql/fleet
FLEET_PYTHON = BUILD=$(abspath $(BUILD)) FLEET_ENV=$(abspath $(FLEET_ENV)) \
	PYTHONPATH=$(abspath tests/e2e) $(PYTHON)

.PHONY: fleet-env test-fleet fleet-cost
fleet-env:
	@tests/packages/install.sh build test
	@tests/packages/conda.sh $(FLEET_ENV) python=3.12 pyspark=4.1 openjdk=17 pyarrow \
		python-duckdb duckdb-cli
	@$(MAKE) -j$(JOBS) all

test-fleet: fleet-env
	$(Q)$(FLEET_PYTHON) -m pytest tests/fleet

fleet-cost: fleet-env
	$(Q)$(FLEET_PYTHON) tests/fleet/cost.py

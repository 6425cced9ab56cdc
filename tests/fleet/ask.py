"""ask.py duckdb|spark: answers the JSON list of statements on stdin with a JSON list of results.

It runs in the fleet's environment, where the engines are, and pytest does not.
"""

import json
import sys

if sys.argv[1] == "duckdb":
    import duckdb

    def execute(statement):
        return duckdb.execute(statement).fetchall()
else:
    from pyspark.sql import SparkSession

    def execute(statement):
        return SparkSession.builder.getOrCreate().sql(statement).collect()

json.dump([execute(statement) for statement in json.load(sys.stdin)], sys.stdout, default=float)

"""One small Spark for all the tests of a process."""

SETTINGS = {
    "type": "spark",
    "master": "local[1]",
    "conf": {
        # For a few rows, planning and compiling take longer than the work.
        "spark.sql.shuffle.partitions": "1",
        "spark.sql.adaptive.enabled": "false",
        "spark.sql.autoBroadcastJoinThreshold": "-1",
        "spark.sql.codegen.wholeStage": "false",
        "spark.sql.codegen.factoryMode": "NO_CODEGEN",
        "spark.sql.constraintPropagation.enabled": "false",
        "spark.python.sql.dataFrameDebugging.enabled": "false",
        "spark.shuffle.compress": "false",
        "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:ReservedCodeCacheSize=256m -XX:+UseSerialGC",
    },
}

ON_BOTH: set[str] = set()
"""The stories that `make test-all` tells on Spark too."""

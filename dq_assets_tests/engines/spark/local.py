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
        "spark.broadcast.compress": "false",
        "spark.sql.ui.explainMode": "simple",
        "spark.sql.maxPlanStringLength": "0",
        "spark.sql.ui.retainedExecutions": "1",
        "spark.driver.memory": "2g",
        "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:ReservedCodeCacheSize=256m -XX:+UseSerialGC",
    },
}

ON_BOTH = {
    "test_profile::test_a_corrected_old_day_is_judged_and_a_column_can_be_ignored",
    "test_cases::test_compares_only_the_named_columns_in_any_order",
    "test_deliveries::test_awkward_names_and_values_stay_text_everywhere",
    "test_keys::test_merge_takes_one_of_two_identical_rows_but_will_not_choose_between_different_ones",
    "test_row_checks::test_quarantine_tags_a_row_with_every_check_it_failed",
    "test_versions::test_a_merged_export_that_replaces_the_last_keeps_the_past_of_the_keys_it_drops",
}
"""The stories that `make test-all` tells on Spark too."""

# Spark's failures reach dq as errors, so its own log is silent until `spark.log.level` is set.
Configuration:
  Appenders:
    Console:
      name: stderr
      target: SYSTEM_ERR
      PatternLayout: {pattern: "%d{HH:mm:ss} %p %c{1}: %m%n%ex"}
  Loggers:
    Root:
      level: "off"
      AppenderRef: {ref: stderr}

grain: {key: [d], aggregates: silver.sales}
day: d
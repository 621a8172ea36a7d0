grain: {key: [day, category], aggregates: silver.orders, conserve: [net]}
day: day
lookups: {silver.products: [sku]}

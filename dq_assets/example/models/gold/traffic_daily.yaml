description: Visits by day and device.
owner: marketing
grain: {key: [visit_date, device], aggregates: silver.visits, conserve: [visits]}
day: visit_date

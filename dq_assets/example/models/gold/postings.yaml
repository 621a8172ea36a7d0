description: Each order line as the one to three entries that it makes in the accounts.
owner: finance
grain:
  key: [line_id, account]
  explodes: silver.order_lines
  conserve: {amount: gross - discount - refund}
day: order_date

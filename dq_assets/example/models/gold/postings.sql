select line_id, order_date, 'sales' as account, gross as amount from silver.order_lines
union all
select line_id, order_date, 'discounts', -discount from silver.order_lines where discount <> 0
union all
select line_id, order_date, 'refunds', -refund from silver.order_lines where refund <> 0

select
    o.line_id,
    o._day as order_date,
    o.channel,
    o.sku,
    p.category,
    o.units,
    o.gross,
    o.discount,
    o.refund,
    o.gross - o.discount - o.refund as net
from silver.orders as o
left join silver.products as p using (sku)

select
    line.order_line_id, line.order_id, line.ordered_at, line._day as order_date, line.channel,
    line.sku, product.category, product.brand,
    line.units, line.gross, line.discount, line.refund, line.gross - line.discount - line.refund as net
from silver.orders as line
left join silver.products as product on product.sku = line.sku

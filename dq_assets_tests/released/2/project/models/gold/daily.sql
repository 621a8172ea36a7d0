select o._day as day, coalesce(p.category, 'unknown') as category, sum(o.net) as net
from silver.orders o left join silver.products p using (sku)
group by all

select order_date, channel, count(*) as lines, sum(units) as units, sum(gross) as gross, sum(net) as net
from silver.order_lines
group by all

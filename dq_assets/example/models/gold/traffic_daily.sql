select _day as visit_date, device, sum(visits) as visits
from silver.visits
group by _day, device

name: bench
timezone: America/New_York
schedule: "0 4 * * *"
sla: {ready_by: "07:00"}
owners: {data-team: {}}

files: landing/sales/*
columns: {id: text, d: date, n: integer}
key: [id]
event_time: d
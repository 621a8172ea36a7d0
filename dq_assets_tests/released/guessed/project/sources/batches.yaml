files: landing/batches/*
columns: {id: text, at: timestamp, n: integer}
key: [id]
event_time: at
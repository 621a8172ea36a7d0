files: landing/overwritten/*
columns: {id: text, at: timestamp, n: integer}
key: [id]
event_time: at
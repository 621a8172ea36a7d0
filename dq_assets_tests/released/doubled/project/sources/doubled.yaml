files: landing/doubled/*
columns: {id: text, at: timestamp, n: integer}
load: append
event_time: at
files: landing/visits/*
columns: {day: date, page: text}
load: append
event_time: day

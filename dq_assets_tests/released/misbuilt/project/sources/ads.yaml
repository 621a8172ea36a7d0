files: landing/ads/*
load: append
columns: {campaign: text, cost: integer}
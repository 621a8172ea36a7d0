files: landing/members/*
columns: {id: integer, email: text, tier: text}
key: [id]
versions: true

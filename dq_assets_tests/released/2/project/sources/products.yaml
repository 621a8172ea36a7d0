files: landing/products/*
columns: {sku: text, category: text}
load: snapshot
key: [sku]

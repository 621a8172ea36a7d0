files: landing/products/products.csv
load: snapshot
key: [sku]
arrives: {by: "0 1 * * *"}
columns: {sku: text, category: text, brand: text}

description: The whole product list, sent every night.
owner: merchandising
files: landing/products/*.csv
load: snapshot
columns:
  sku: text
  name: text
  category: text
key: [sku]
arrives: {by: "0 1 * * *"}

# yaml-language-server: $schema=../synthspec/spec/spec.schema.json
# A year of a tea and coffee shop's order lines (made up), with guests, returns, discounts and a line total. The output
# has the same columns, for new customers and orders, and every itemset in 1% of the orders has its real support.
source:
  path: data/orders.csv
  layout: orders
  id: order_id
  item: sku
  person: customer_id
  time: ordered_at
support: 1%
output:
  formats: [parquet, csv]

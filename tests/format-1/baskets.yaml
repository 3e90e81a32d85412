source: {path: baskets.csv}
support: 12
constraints:
  max_duplicates: 40
  itemsets: [{items: [jam, plums], max: 3}]

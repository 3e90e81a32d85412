# Written by `synthspec extract`: aggregates only, and no row, rare item or path of the source.
# It runs as it is, with any seed. Supports refer to source.rows, and scale with `rows`.
rows: 201
seed: 0
support: 12
privacy:
  rare_items: 5
source:
  rows: 201
lengths:
  1: 48
  2: 55
  3: 57
  4: 29
  5: 12
catalog:
  "${x}": 49
  "007": 67
  jam: 55
  milk: 90
  "no": 74
  plums: 35
  rye loaf: 35
  tea: 102
  rare_1: 5
constraints:
  infrequent_support: 11
  max_duplicates: 40
  itemsets:
    - {items: ["${x}"], support: 49}
    - {items: ["007"], support: 67}
    - {items: [jam], support: 55}
    - {items: [milk], support: 90}
    - {items: ["no"], support: 74}
    - {items: [plums], support: 35}
    - {items: [rye loaf], support: 35}
    - {items: [tea], support: 102}
    - {items: ["${x}", "007"], support: 17}
    - {items: ["${x}", jam], support: 12}
    - {items: ["${x}", milk], support: 26}
    - {items: ["${x}", "no"], support: 20}
    - {items: ["${x}", tea], support: 22}
    - {items: ["007", jam], support: 16}
    - {items: ["007", milk], support: 31}
    - {items: ["007", "no"], support: 28}
    - {items: ["007", plums], support: 13}
    - {items: ["007", tea], support: 35}
    - {items: [jam, milk], support: 27}
    - {items: [jam, "no"], support: 21}
    - {items: [jam, tea], support: 24}
    - {items: [milk, "no"], support: 32}
    - {items: [milk, rye loaf], support: 17}
    - {items: [milk, tea], support: 38}
    - {items: ["no", plums], support: 13}
    - {items: ["no", rye loaf], support: 14}
    - {items: ["no", tea], support: 32}
    - {items: [plums, tea], support: 19}
    - {items: [rye loaf, tea], support: 15}
    - {items: ["${x}", milk, tea], support: 13}
    - {items: ["007", milk, "no"], support: 13}
    - {items: ["007", milk, tea], support: 17}
    - {items: ["007", "no", tea], support: 13}
    - {items: [jam, milk, tea], support: 12}
    - {items: [jam, plums], min: 0, max: 3}

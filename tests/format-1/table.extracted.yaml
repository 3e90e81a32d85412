# Written by `synthspec extract`: aggregates only, and no row, rare item or path of the source.
# It runs as it is, with any seed. Supports refer to source.rows, and scale with `rows`.
rows: 200
seed: 0
support: 20
max_itemset_size: 3
privacy:
  rare_items: 5
source:
  rows: 200
  table:
    - {name: ticket_id, type: int64, kind: id}
    - {name: town}
    - {name: plan}
    - {name: pay, type: double, kind: ordered, step: "1e-2", bins: [{last: 1700, draws: [[1190, 1300, 10], [1300, 1700, 10]]}, {first: 1701, last: 2500, draws: [[1701, 2200, 10], [2200, 2500, 10]]}, {first: 2501, last: 3200, draws: [[2501, 3200, 19]]}, {first: 3201, last: 4100, draws: [[3201, 3700, 10], [3700, 4100, 10]]}, {first: 4101, last: 4700, draws: [[4101, 4450, 11], [4450, 4650, 11]]}, {first: 4701, last: 5700, draws: [[4701, 5300, 10], [5300, 5650, 10]]}, {first: 5701, last: 6500, draws: [[5701, 6500, 19]]}, {first: 6501, last: 7300, draws: [[6501, 7000, 11], [7000, 7260, 11]]}, {first: 7301, last: 8300, draws: [[7301, 7900, 10], [7900, 8300, 10]]}, {first: 8301, draws: [[8400, 8860, 18]]}]}
    - {name: day, type: "date32[day]", kind: ordered, bins: [{last: 19750, draws: [[19728, 19735, 10], [19735, 19750, 10]]}, {first: 19751, last: 19775, draws: [[19751, 19760, 10], [19760, 19775, 10]]}, {first: 19776, last: 19805, draws: [[19776, 19790, 10], [19790, 19805, 11]]}, {first: 19806, last: 19825, draws: [[19806, 19824, 17]]}, {first: 19826, last: 19860, draws: [[19826, 19850, 11], [19850, 19860, 11]]}, {first: 19861, last: 19892, draws: [[19861, 19880, 10], [19880, 19892, 10]]}, {first: 19893, last: 19925, draws: [[19893, 19925, 19]]}, {first: 19926, last: 19960, draws: [[19926, 19945, 11], [19945, 19960, 12]]}, {first: 19961, last: 19995, draws: [[19961, 19995, 19]]}, {first: 19996, draws: [[19996, 20019, 19]]}]}
    - {name: tags, kind: list, split: "|"}
lengths:
  5: 67
  6: 67
  7: 66
catalog:
  town=Bern: 63
  town=Oslo: 76
  town=Rome: 61
  plan=basic: 82
  plan=gold: 118
  pay=11.9..17: 20
  pay=17.01..25: 20
  pay=25.01..32: 19
  pay=32.01..41: 20
  pay=41.01..46.5: 22
  pay=47.01..56.5: 20
  pay=57.01..65: 19
  pay=65.01..72.6: 22
  pay=73.01..83: 20
  pay=84..88.6: 18
  day=2024-01-06..2024-01-28: 20
  day=2024-01-29..2024-02-22: 20
  day=2024-02-23..2024-03-23: 21
  day=2024-03-24..2024-04-11: 17
  day=2024-04-13..2024-05-17: 22
  day=2024-05-18..2024-06-18: 20
  day=2024-06-19..2024-07-21: 19
  day=2024-07-22..2024-08-25: 23
  day=2024-08-26..2024-09-29: 19
  day=2024-09-30..2024-10-23: 19
  tags=a: 200
  tags=b: 133
  tags=c: 66
constraints:
  infrequent_support: 19
  itemsets:
    - {items: [town=Bern], support: 63}
    - {items: [town=Oslo], support: 76}
    - {items: [town=Rome], support: 61}
    - {items: [plan=basic], support: 82}
    - {items: [plan=gold], support: 118}
    - {items: [pay=11.9..17], support: 20}
    - {items: [pay=17.01..25], support: 20}
    - {items: [pay=32.01..41], support: 20}
    - {items: [pay=41.01..46.5], support: 22}
    - {items: [pay=47.01..56.5], support: 20}
    - {items: [pay=65.01..72.6], support: 22}
    - {items: [pay=73.01..83], support: 20}
    - {items: [day=2024-01-06..2024-01-28], support: 20}
    - {items: [day=2024-01-29..2024-02-22], support: 20}
    - {items: [day=2024-02-23..2024-03-23], support: 21}
    - {items: [day=2024-04-13..2024-05-17], support: 22}
    - {items: [day=2024-05-18..2024-06-18], support: 20}
    - {items: [day=2024-07-22..2024-08-25], support: 23}
    - {items: [tags=a], support: 200}
    - {items: [tags=b], support: 133}
    - {items: [tags=c], support: 66}
    - {items: [town=Bern, plan=basic], support: 24}
    - {items: [town=Bern, plan=gold], support: 39}
    - {items: [town=Bern, tags=a], support: 63}
    - {items: [town=Bern, tags=b], support: 39}
    - {items: [town=Bern, tags=c], support: 20}
    - {items: [town=Oslo, plan=basic], support: 38}
    - {items: [town=Oslo, plan=gold], support: 38}
    - {items: [town=Oslo, tags=a], support: 76}
    - {items: [town=Oslo, tags=b], support: 52}
    - {items: [town=Oslo, tags=c], support: 26}
    - {items: [town=Rome, plan=basic], support: 20}
    - {items: [town=Rome, plan=gold], support: 41}
    - {items: [town=Rome, tags=a], support: 61}
    - {items: [town=Rome, tags=b], support: 42}
    - {items: [town=Rome, tags=c], support: 20}
    - {items: [plan=basic, tags=a], support: 82}
    - {items: [plan=basic, tags=b], support: 50}
    - {items: [plan=basic, tags=c], support: 27}
    - {items: [plan=gold, tags=a], support: 118}
    - {items: [plan=gold, tags=b], support: 83}
    - {items: [plan=gold, tags=c], support: 39}
    - {items: [pay=11.9..17, tags=a], support: 20}
    - {items: [pay=17.01..25, tags=a], support: 20}
    - {items: [pay=32.01..41, tags=a], support: 20}
    - {items: [pay=41.01..46.5, tags=a], support: 22}
    - {items: [pay=47.01..56.5, tags=a], support: 20}
    - {items: [pay=65.01..72.6, tags=a], support: 22}
    - {items: [pay=73.01..83, tags=a], support: 20}
    - {items: [day=2024-01-06..2024-01-28, tags=a], support: 20}
    - {items: [day=2024-01-29..2024-02-22, tags=a], support: 20}
    - {items: [day=2024-02-23..2024-03-23, tags=a], support: 21}
    - {items: [day=2024-04-13..2024-05-17, tags=a], support: 22}
    - {items: [day=2024-05-18..2024-06-18, tags=a], support: 20}
    - {items: [day=2024-07-22..2024-08-25, tags=a], support: 23}
    - {items: [tags=a, tags=b], support: 133}
    - {items: [tags=a, tags=c], support: 66}
    - {items: [tags=b, tags=c], support: 66}
    - {items: [town=Bern, plan=basic, tags=a], support: 24}
    - {items: [town=Bern, plan=gold, tags=a], support: 39}
    - {items: [town=Bern, plan=gold, tags=b], support: 25}
    - {items: [town=Bern, tags=a, tags=b], support: 39}
    - {items: [town=Bern, tags=a, tags=c], support: 20}
    - {items: [town=Bern, tags=b, tags=c], support: 20}
    - {items: [town=Oslo, plan=basic, tags=a], support: 38}
    - {items: [town=Oslo, plan=basic, tags=b], support: 24}
    - {items: [town=Oslo, plan=gold, tags=a], support: 38}
    - {items: [town=Oslo, plan=gold, tags=b], support: 28}
    - {items: [town=Oslo, tags=a, tags=b], support: 52}
    - {items: [town=Oslo, tags=a, tags=c], support: 26}
    - {items: [town=Oslo, tags=b, tags=c], support: 26}
    - {items: [town=Rome, plan=basic, tags=a], support: 20}
    - {items: [town=Rome, plan=gold, tags=a], support: 41}
    - {items: [town=Rome, plan=gold, tags=b], support: 30}
    - {items: [town=Rome, tags=a, tags=b], support: 42}
    - {items: [town=Rome, tags=a, tags=c], support: 20}
    - {items: [town=Rome, tags=b, tags=c], support: 20}
    - {items: [plan=basic, tags=a, tags=b], support: 50}
    - {items: [plan=basic, tags=a, tags=c], support: 27}
    - {items: [plan=basic, tags=b, tags=c], support: 27}
    - {items: [plan=gold, tags=a, tags=b], support: 83}
    - {items: [plan=gold, tags=a, tags=c], support: 39}
    - {items: [plan=gold, tags=b, tags=c], support: 39}
    - {items: [tags=a, tags=b, tags=c], support: 66}

# Resolved by synthspec (e96e0a1805b5). For the data's owner: it may name the source.
backend: ifm
seed: 0
source:
  path: /srv/shop/baskets.csv
support: 12
constraints:
  max_duplicates: 40
  itemsets: [{items: [jam, plums], max: 3}]
model:
  save: /srv/shop/baskets.model
output:
  formats: [csv]

# Left at their defaults:
# source:
#   layout: auto
#   id: null
#   item: null
#   count: null
#   ignore: []
#   exclude: []
#   columns: {}
#   holdout: null
#   separator: null
#   header: null
#   encoding: null
#   sheet: null
#   rows: null
#   table: []
# catalog: null
# lengths: null
# rows: null
# max_itemset_size: null
# device: auto
# constraints:
#   tolerance: 0
#   infrequent_support: auto
#   infrequent_duplicates: null
#   only_frequent: false
#   duplicates_within: null
#   suppress: []
#   forbid: []
#   length:
#     min: null
#     max: null
# ifm:
#   start: auto
#   time_limit: null
#   effort: 1.0
#   relaxed: false
#   export_lp: false
# model:
#   load: null
# privacy:
#   rare_items: 5
# validate:
#   min_frequency_accuracy: null
#   min_overall_accuracy: null
#   min_approximate_overall_accuracy: null
#   max_supports_missed: null
#   max_spurious: null
#   max_discrepancy: null
#   max_transaction_discrepancy: null
#   max_item_discrepancy: null
#   max_pair_discrepancy: null
#   max_length_distance: null
#   min_distinct_share: null
#   min_rule_accuracy: null
#   min_column_accuracy_1: null
#   min_column_accuracy_2: null
#   min_column_accuracy_3: null
#   max_unique_rows_copied: null
#   max_near_copies: null
#   max_near_copies_of_source: null
#   max_near_copies_of_holdout: null
#   max_uniques_reappearing: null
#   max_nearer_source: null
#   max_singling_out: null
#   max_detection_auc: null
#   copies: true
#   near_copies: true
#   unique_size: 2
#   detection: true
# score: [frequency_accuracy, overall_accuracy, discrepancy]
# shards:
#   rows: 250000
#   runner: local
#   workers: null

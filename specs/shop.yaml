# yaml-language-server: $schema=../synthspec/spec/spec.schema.json
# A corner shop's 4,000 baskets (made up), one a line. The output has as many new ones, in which every itemset
# that is in 1% of the baskets or more has exactly its real support, and no other itemset reaches 1%.
source:
  path: data/shop.csv
  layout: baskets
support: 1%

source: {path: table.csv}
support: 20

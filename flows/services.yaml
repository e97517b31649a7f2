# These need no browser and no profile.
description: The database, the mail records and the domain are in order
schedule: every 5m
steps:
  - tcp: db.example.com:5432
  - dns: {name: example.com, type: MX, expect: mail.example.com, server: ns.example.com}
  - domain: {name: example.com, valid_for: 30d}

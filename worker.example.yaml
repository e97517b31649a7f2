# All that a worker needs, as its synthmon.yaml. See docs/check-from-other-locations.md.
temporal:
  address: temporal:7233
  encryption_key: ${TEMPORAL_KEY}
workers: 2

# The job ends with `synthmon ping backup --exit-status $?`. This flow needs no profile, and is checked every minute.
description: The nightly backup has run
steps:
  - heartbeat: {every: 1d, grace: 1h}

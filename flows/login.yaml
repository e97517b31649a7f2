# Only sign in. It passes once the page shows a signed-in state, and fails if the password is refused.
profile: example
description: Customers can sign in
schedule: every 10m
steps:
  - login

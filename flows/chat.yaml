# Sign in and hold a short conversation. Point profiles/example.yaml at your site, then `synthmon run chat`.
profile: example
schedule: every 5m  # for `synthmon daemon`
steps:
  - login
  - chat  # asks for the sum of two fresh numbers, and expects it in the reply

# Signing in with an authenticator code takes no step of its own: `login` uses the profile's `totp_secret`.
profile: staff
description: Staff can sign in with a one-time code
schedule: every 30m
steps:
  - login:
      expect: Admin console  # text that only a signed-in page shows

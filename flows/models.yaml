# One check for each model, with its own history and alerts, so that one broken model is named and the others still run.
profile: example
description: Every model answers
for_each: {model: [Fast, Thorough, Vision]}  # as the site's drop-down spells them
schedule: every 15m
steps:
  - login
  - select: {Model: "{{ model }}"}  # the quotes are needed, since YAML has its own use for {
  - chat:
      rounds: 1
      reply_timeout: 2m
      slow_after: 30s  # a slower reply makes the run degraded, not unhealthy

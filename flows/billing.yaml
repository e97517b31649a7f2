# Any page can be checked by naming what a person would see there.
profile: example
description: Customers can see their plan and fetch an invoice
runbook: https://wiki.example.com/billing  # quoted in the alert
schedule: "@hourly"
maintenance: [{cron: "0 2 * * *", duration: 30m}]  # the nightly billing job: checks still run, but send no notice
alerts: {after_failures: 2}
steps:
  - login
  - click: Billing
  - expect:
      text: ["{{ plan }}", Paid]  # whole words, so not "Unpaid"; `plan` is one of the profile's vars
      no_text: Payment failed
  - download: Latest invoice  # passes when a file arrives that is not empty

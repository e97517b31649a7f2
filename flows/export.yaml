# Steps that may not apply, a job that takes a while, and a value that must be in range.
profile: example
description: Customers can export their invoices
schedule: "@daily"
steps:
  - login
  - click: Skip the tour
    optional: true  # only some accounts are offered it
  - click: {any: [Export invoices, Download all]}  # whichever this account is shown
  - fill: {Title: "Check {{ code }} of {{ today }}"}  # `code` is a new word for each attempt
  - untick: Email me when it is ready
  - click: Start
    slow_after: 10s
  - expect: "Check {{ code }} of {{ today }} is ready"
    poll: 3m  # reloads the page until then
  - expect: {text: Invoice, at_least: 2}
  - capture: {total: 'Total: (.+)', made: 'Made (.+)', export: {url: '/exports/(\w+)'}}
  - compare: {total: "> 100", made: newer than 10m}
cleanup:
  - request: "DELETE /exports/{{ export }}"

# A control can be named by its words, tooltip, icon or id, and as a last resort by a selector.
profile: example
description: Customers can open their invoices, and ask a question
steps:
  - login
  - click: {text: Billing, role: link}  # not a tab or a button of that name
  - expect: Invoices
  - click: Assistant
  - fill: {"css=form textarea": "What is 19 plus 23?"}
  - click: lm-send  # its id
  - expect: "42"

# What an assistant does besides answering. None of it needs a model, and fresh codes keep a cached reply from passing.
profile: example
schedule: every 15m
steps:
  - login
  - chat:
      messages:
        - say: Where can I find my invoices?
          expect: billing page
      first_text_within: 5s  # a later first word makes the run degraded
      links: true  # follows the links to the site in each reply
      attach: true  # uploads a file that holds a code, and asks for the code
      memory: true  # tells it a code, and asks for it back
      history: true  # reloads, and finds this conversation again

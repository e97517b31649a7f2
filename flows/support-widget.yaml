# A support chat on a public page. There is no `login`, and `chat` opens the widget by itself.
profile: public
description: Visitors get an answer from the support chat
schedule: "*/20 8-18 * * 1-5"  # office hours, in the zone below
timezone: Europe/London
steps:
  - chat:
      messages:  # a support bot may decline to do sums, so ask what it knows
        - say: How long do I have to return an item?
          expect: 30 days

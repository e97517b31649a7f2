# One mistake each, and the one message that it gets. `step` is a single step of a flow.
# hunter2 stands for a secret, which no message may show.

profile:
  empty file:
    text: ""
    message: 'profiles/acme.yaml:1: url: `url` is missing; add it'
  unknown key:
    text: |
      url: https://chat.example.com
      username: ada
      pasword: hunter2
    message: 'profiles/acme.yaml:3: pasword: unknown key; did you mean `password`?'
  repeated key:
    text: |
      url: https://chat.example.com
      username: ada
      password: a
      password: hunter2
    message: 'profiles/acme.yaml:4: password: repeated key; keep only one'
  email and username:
    text: |
      url: https://chat.example.com
      username: ada
      email: ada
    message: 'profiles/acme.yaml:3: email: repeats `username`; keep only one'
  repeated in another case:
    text: |
      url: https://chat.example.com
      username: ada
      URL: https://b.example.com
    message: 'profiles/acme.yaml:3: URL: repeats `url`; keep only one'
  anchor that no alias uses:
    text: |
      url: https://chat.example.com
      username: ada
      password: &hunter2 word
    message: 'profiles/acme.yaml:3: password: YAML reads & as an anchor; quote this value'
  password cut at a spaced hash:
    text: |
      url: https://chat.example.com
      username: ada
      password: hunter2 # 1234
    message: 'profiles/acme.yaml:3: password: YAML drops everything from # on; quote this value, or move the comment to a line of its own'
  no scheme:
    text: |
      url: chat.example.com
    message: 'profiles/acme.yaml:1: url: not a web address; start it with https:// or http://'
  file url:
    text: |
      url: file:///etc/hosts
    message: 'profiles/acme.yaml:1: url: not a web address; start it with https:// or http://'
  credentials in url:
    text: |
      url: https://ada:hunter2@example.com
    message: 'profiles/acme.yaml:1: url: must not hold a username or password; move them to the profile''s `basic_auth`'
  bad port:
    text: |
      url: https://example.com:99999
    message: 'profiles/acme.yaml:1: url: its host or port is not valid; write one such as https://example.com:8443'
  origin with a path:
    text: |
      url: https://chat.example.com
      username: ada
      allowed_origins: [https://id.example.com/login]
    message: 'profiles/acme.yaml:3: allowed_origins: an origin cannot have a path, because the whole origin is trusted; end it after the host or port'
  wildcard origin:
    text: |
      url: https://chat.example.com
      username: ada
      allowed_origins: ['https://*.github.io']
    message: 'profiles/acme.yaml:3: allowed_origins: anybody can have a name under github.io, so this would send secrets to strangers; use a domain of your own, or give the exact origin, as in ${PREVIEW_URL:-https://example.com}'
  bad totp:
    text: |
      url: https://chat.example.com
      username: ada
      totp_secret: hunter2!
    message: 'profiles/acme.yaml:3: totp_secret: not a TOTP secret; give the base32 set-up key (letters and 2-7) or the otpauth://totp/ URI'
  code for totp:
    text: |
      url: https://chat.example.com
      username: ada
      totp_secret: 234567
    message: 'profiles/acme.yaml:3: totp_secret: not a TOTP secret; give the base32 set-up key (letters and 2-7) or the otpauth://totp/ URI'
  hotp:
    text: |
      url: https://chat.example.com
      username: ada
      totp_secret: otpauth://hotp/x?secret=JBSWY3DPEHPK3PXP&counter=1
    message: 'profiles/acme.yaml:3: totp_secret: not a TOTP secret; give the base32 set-up key (letters and 2-7) or the otpauth://totp/ URI'
  header name:
    text: |
      url: https://chat.example.com
      username: ada
      headers: {X Token: hunter2}
    message: 'profiles/acme.yaml:3: headers.X Token: not a header name; use letters, digits and -'
  header value:
    text: |
      url: https://chat.example.com
      username: ada
      headers: {X-Token: "hunter2\nHost: b"}
    message: 'profiles/acme.yaml:3: headers.X-Token: not a header value; write one line of ASCII text'
  header twice:
    text: |
      url: https://chat.example.com
      username: ada
      headers: {X-A: a, x-a: b}
    message: 'profiles/acme.yaml:3: headers: two names differ only in letter case; keep only one'
  host header:
    text: |
      url: https://chat.example.com
      username: ada
      headers: {Host: b}
    message: 'profiles/acme.yaml:3: headers.Host: synthmon sets this header itself; remove it'
  half of basic auth:
    text: |
      url: https://chat.example.com
      username: ada
      basic_auth: {username: gate}
    message: 'profiles/acme.yaml:3: basic_auth: `password` is missing; add it'
  basic auth as text:
    text: |
      url: https://chat.example.com
      username: ada
      basic_auth: gate:hunter2
    message: 'profiles/acme.yaml:3: basic_auth: expected `key: value` pairs; indent them below this key, or write {key: value}'
  cut at hash:
    text: |
      url: https://chat.example.com
      username: ada
      password: hunter2 #1
    message: 'profiles/acme.yaml:3: password: YAML drops everything from # on; quote this value, or move the comment to a line of its own'
  starts with hash:
    text: |
      url: https://chat.example.com
      username: ada
      password: #hunter2
    message: 'profiles/acme.yaml:3: password: YAML drops everything from # on; quote this value, or move the comment to a line of its own'
  starts with star:
    text: |
      url: https://chat.example.com
      username: ada
      password: *hunter2
    message: 'profiles/acme.yaml:3: password: a value cannot start with this sign; quote this value'
  starts with bang:
    text: |
      url: https://chat.example.com
      username: ada
      password: !hunter2
    message: 'profiles/acme.yaml:3: password: YAML reads ! as a tag; quote this value'
  starts with ampersand:
    text: |
      url: https://chat.example.com
      username: ada
      password: &hunter2
    message: 'profiles/acme.yaml:3: password: YAML reads & as an anchor; quote this value'
  starts with at:
    text: |
      url: https://chat.example.com
      username: ada
      password: @hunter2
    message: 'profiles/acme.yaml:3: password: a value cannot start with this sign; quote this value'
  in brackets:
    text: |
      url: https://chat.example.com
      username: ada
      password: [hunter2]
    message: 'profiles/acme.yaml:3: password: expected text, not a list or mapping; quote this value if it starts with [ or {'
  in braces:
    text: |
      url: https://chat.example.com
      username: ada
      password: {hunter2}
    message: "profiles/acme.yaml:3: password: an entry has no `: `; add one, or quote the value that holds a comma\nprofiles/acme.yaml:3: password: expected text, not a list or mapping; quote this value if it starts with [ or {"
  comma in a secret:
    text: |
      url: https://chat.example.com
      username: ada
      secrets: {card: 12,hunter2}
    message: 'profiles/acme.yaml:3: secrets: an entry has no `: `; add one, or quote the value that holds a comma'
  colon in a secret:
    text: |
      url: https://chat.example.com
      username: ada
      password: a: hunter2
    message: 'profiles/acme.yaml:3: password: a value cannot hold a colon and a space; quote this value'
  backslash:
    text: |
      url: https://chat.example.com
      username: ada
      password: "hunter2\q"
    message: 'profiles/acme.yaml:3: password: inside double quotes a backslash starts an escape; quote this value with single quotes'
  open quote:
    text: |
      url: https://chat.example.com
      username: ada
      password: 'hunter2
      vars: {}
    message: 'profiles/acme.yaml:3: password: this quote is never closed; close it'
  no space after colon:
    text: |
      url: https://chat.example.com
      username: ada
      password:hunter2
      vars: {}
    message: 'profiles/acme.yaml:3: a key needs a space after its colon; add one'
  unquoted reference in list:
    text: |
      url: https://chat.example.com
      username: ada
      allowed_origins: [${ID}]
    message: 'profiles/acme.yaml:3: allowed_origins: inside [ ] or { } a reference needs quotes; quote this value, as in "${NAME}"'
  unquoted reference in mapping:
    text: |
      url: https://chat.example.com
      username: ada
      secrets: {card: ${CARD}}
    message: 'profiles/acme.yaml:3: secrets: inside [ ] or { } a reference needs quotes; quote this value, as in "${NAME}"'
  unclosed reference:
    text: |
      url: https://chat.example.com
      username: ada
      password: a${hunter2
    message: 'profiles/acme.yaml:3: password: not a known kind of reference; write ${NAME}, ${NAME:-default}, ${file:...}, ${ssm:...}, ${secretsmanager:...}, or $${ for a literal ${'
  unknown source:
    text: |
      url: https://chat.example.com
      username: ada
      password: ${vault:hunter2}
    message: 'profiles/acme.yaml:3: password: not a known kind of reference; write ${NAME}, ${NAME:-default}, ${file:...}, ${ssm:...}, ${secretsmanager:...}, or $${ for a literal ${'
  built-in name:
    text: |
      url: https://chat.example.com
      username: ada
      vars: {password: hunter2}
    message: 'profiles/acme.yaml:3: vars.password: this name is built in; choose another'
  unusable name:
    text: |
      url: https://chat.example.com
      username: ada
      vars: {my plan: Pro}
    message: 'profiles/acme.yaml:3: vars.my plan: cannot be used as {{ name }}; start with a letter, then use letters, digits, _ and -'
  var and secret:
    text: |
      url: https://chat.example.com
      username: ada
      secrets: {card: hunter2}
      vars: {card: b}
    message: 'profiles/acme.yaml:4: vars: `card` is under `secrets` too; keep only one'
  tab:
    text: "url: https://chat.example.com\nusername: ada\nvars:\n\tplan: Pro\n"
    message: 'profiles/acme.yaml:4: plan: YAML does not allow a tab here; use spaces'
  indentation:
    text: |
      url: https://chat.example.com
      username: ada
      vars:
          a: b
        c: d
    message: 'profiles/acme.yaml:5: c: not valid YAML; check the indentation and the colons here and on the line above, or quote the value'
  two documents:
    text: |
      url: https://chat.example.com
      username: ada
      ---
      url: https://chat.example.com
      username: ada
    message: 'profiles/acme.yaml:3: a second document starts here; remove the --- or move the rest to its own file'
  a list:
    text: |
      - hunter2
    message: 'profiles/acme.yaml:1: expected `key: value` lines; start each with a key, a colon and a space'
  non-breaking space:
    text: "url: https://chat.example.com\nusername:\u00a0ada\npassword: hunter2\n"
    message: 'profiles/acme.yaml:2: this line has a non-breaking space; replace it with an ordinary one'
  code fence:
    text: "```yaml\nurl: https://chat.example.com\n```\n"
    message: 'profiles/acme.yaml:1: this is a Markdown code fence; remove the ``` lines'

flow:
  misspelt steps:
    text: |
      profile: acme
      step: [login]
    message: 'flows/chat.yaml:2: step: unknown key; did you mean `steps`?'
  no steps:
    text: |
      profile: acme
    message: 'flows/chat.yaml:1: steps: `steps` is missing; add it'
  empty steps:
    text: |
      profile: acme
      steps: []
    message: 'flows/chat.yaml:2: steps: expected a list of steps; start each with `- `, as in `- login`'
  steps as text:
    text: |
      profile: acme
      steps: login
    message: 'flows/chat.yaml:2: steps: expected a list of steps; start each with `- `, as in `- login`'
  no profile:
    text: |
      steps: [login]
    message: 'flows/chat.yaml:1: profile: `profile` is missing; add it'
  unknown profile:
    text: |
      profile: acne
      steps: [login]
    message: 'flows/chat.yaml:1: profile: no profile is named `acne`; did you mean `acme`?'
  profile twice:
    text: |
      profile: [acme, acme]
      steps: [login]
    message: 'flows/chat.yaml:1: profile: lists the same value twice; keep only one'
  unquoted cron:
    text: |
      profile: acme
      schedule: */5 * * * *
      steps: [login]
    message: 'flows/chat.yaml:2: schedule: quote this cron line, as in "*/5 * * * *"'
  unquoted macro:
    text: |
      profile: acme
      schedule: @hourly
      steps: [login]
    message: 'flows/chat.yaml:2: schedule: quote this cron line, as in "*/5 * * * *"'
  six fields:
    text: |
      profile: acme
      schedule: 0 0 * * * *
      steps: [login]
    message: 'flows/chat.yaml:2: schedule: a cron line has five fields, not 6; write minute hour day-of-month month day-of-week'
  bad hour:
    text: |
      profile: acme
      schedule: 0 25 * * *
      steps: [login]
    message: 'flows/chat.yaml:2: schedule: bad hour in the cron line; its fields are minute hour day-of-month month day-of-week'
  february 30:
    text: |
      profile: acme
      schedule: 0 0 30 2 *
      steps: [login]
    message: 'flows/chat.yaml:2: schedule: bad day-of-month in the cron line; its fields are minute hour day-of-month month day-of-week'
  oversized step:
    text: |
      profile: acme
      schedule: '*/90 * * * *'
      steps: [login]
    message: 'flows/chat.yaml:2: schedule: cron cannot step the minute by more than 60; write an interval such as `every 90m`'
  too frequent:
    text: |
      profile: acme
      schedule: every 2s
      steps: [login]
    message: 'flows/chat.yaml:2: schedule: too frequent; the shortest interval is `every 5s`'
  prose schedule:
    text: |
      profile: acme
      schedule: now and then
      steps: [login]
    message: 'flows/chat.yaml:2: schedule: not a schedule; write `every 5m`, "@hourly" or a cron line such as "*/5 * * * *"'
  zone:
    text: |
      profile: acme
      timezone: Europe/Pariss
      steps: [login]
    message: 'flows/chat.yaml:2: timezone: unknown time zone; did you mean `Europe/Paris`?'
  city:
    text: |
      profile: acme
      timezone: Tokyo
      steps: [login]
    message: 'flows/chat.yaml:2: timezone: unknown time zone; did you mean `Asia/Tokyo`?'
  offset:
    text: |
      profile: acme
      timezone: GMT+2
      steps: [login]
    message: 'flows/chat.yaml:2: timezone: unknown time zone; write a name such as UTC or Europe/Paris'
  duration:
    text: |
      profile: acme
      timeout: soon
      steps: [login]
    message: 'flows/chat.yaml:2: timeout: not a duration; write one such as 500ms, 30s, 5m, 1h30m or 2d'
  zero:
    text: |
      profile: acme
      timeout: 0
      steps: [login]
    message: 'flows/chat.yaml:2: timeout: must be longer than zero; write a duration such as 30s'
  boolean:
    text: |
      profile: acme
      enabled: maybe
      steps: [login]
    message: 'flows/chat.yaml:2: enabled: expected true or false'
  pilot:
    text: |
      profile: acme
      pilot: bultin
      steps: [login]
    message: 'flows/chat.yaml:2: pilot: not a choice; did you mean `builtin`?'
  retries:
    text: |
      profile: acme
      retries: -1
      steps: [login]
    message: 'flows/chat.yaml:2: retries: too small; write 0 or more'
  empty for_each:
    text: |
      profile: acme
      for_each: {model: []}
      steps: [login]
    message: 'flows/chat.yaml:2: for_each.model: is empty; give at least one'
  for_each as list:
    text: |
      profile: acme
      for_each: [GPT]
      steps: [login]
    message: 'flows/chat.yaml:2: for_each: expected `key: value` pairs; indent them below this key, or write {key: value}'
  maintenance:
    text: |
      profile: acme
      maintenance: [{cron: '@daily'}]
      steps: [login]
    message: 'flows/chat.yaml:2: maintenance: `duration` is missing; add it'
  verdict:
    text: |
      profile: acme
      alerts: {verdicts: [unhelthy]}
      steps: [login]
    message: 'flows/chat.yaml:2: alerts.verdicts: not a choice; did you mean `unhealthy`?'

step:
  misspelt verb:
    text: 'clik: Save'
    message: 'flows/chat.yaml:3: steps.clik: unknown step; did you mean `click`?'
  misspelt bare verb:
    text: 'logn'
    message: 'flows/chat.yaml:3: steps: not a step; did you mean `login`?'
  another tool's verb:
    text: 'type: {Name: Ada}'
    message: 'flows/chat.yaml:3: steps.type: unknown step; did you mean `fill`?'
  no colon:
    text: 'click Save'
    message: 'flows/chat.yaml:3: steps: not a step; write `click: ...`'
  prose:
    text: 'Open the latest invoice'
    message: 'flows/chat.yaml:3: steps: not a step; for plain language, put `do: ` before it'
  no verb:
    text: 'name: first'
    message: 'flows/chat.yaml:3: steps: this step has no verb; use one of VERBS'
  two verbs:
    text: '{click: Save, expect: Saved}'
    message: 'flows/chat.yaml:3: steps.expect: this step is already a `click`; start a new one with `- `'
  option beside verb:
    text: '{chat: , rounds: 2}'
    message: 'flows/chat.yaml:3: steps.rounds: this is an option of `chat`; indent it further, below the verb'
  within beside verb:
    text: '{click: Edit, within: Ada}'
    message: 'flows/chat.yaml:3: steps.within: this is an option of `click`; write `click: {text: ..., within: ...}`'
  misspelt option:
    text: 'chat: {round: 2}'
    message: 'flows/chat.yaml:3: steps.chat.round: unknown key; did you mean `rounds`?'
  login with text:
    text: 'login: ada'
    message: 'flows/chat.yaml:3: steps.login: expected `key: value` pairs; indent them below this key, or write {key: value}'
  no target:
    text: 'click:'
    message: 'flows/chat.yaml:3: steps.click: has no value; write one, in quotes if it starts with a sign'
  selector:
    text: 'click: #save'
    message: 'flows/chat.yaml:3: steps.click: YAML drops everything from # on; quote this value, or move the comment to a line of its own'
  host with no scheme:
    text: 'request: api.acme.example/down'
    message: 'flows/chat.yaml:3: steps.request: could be a host or a path; put https:// before a host, or / before a path'
  host alone:
    text: 'goto: Acme.ai'
    message: 'flows/chat.yaml:3: steps.goto: could be a host or a path; put https:// before a host, or / before a path'
  host of a certificate:
    text: 'certificate: {url: db.internal}'
    message: 'flows/chat.yaml:3: steps.certificate.url: could be a host or a path; put https:// before a host, or / before a path'
  numbered host:
    text: 'chat: {api: 10.0.0.7/v1/chat/completions}'
    message: 'flows/chat.yaml:3: steps.chat.api: could be a host or a path; put https:// before a host, or / before a path'
  word before an address:
    text: 'request: curl https://api.acme.example'
    message: 'flows/chat.yaml:3: steps.request: has a word before the address; write only a path such as /health, or a whole address'
  two methods:
    text: 'request: {url: GET /a, method: POST}'
    message: 'flows/chat.yaml:3: steps.request: has one method in `url` and another in `method`; keep only one'
  body of a head:
    text: 'request: {url: HEAD /a, expect: {no_text: error}}'
    message: 'flows/chat.yaml:3: steps.request: the answer to HEAD has no body; use GET, or look only at the status and headers'
  empty expected value:
    text: 'request: {url: /a, expect: {json: {state: }}}'
    message: 'flows/chat.yaml:3: steps.request.expect.json.state: has no value; write the one that it must have, or null if there must be none'
  cut at hash:
    text: 'expect: Order #12'
    message: 'flows/chat.yaml:3: steps.expect: YAML drops everything from # on; quote this value, or move the comment to a line of its own'
  unquoted placeholder:
    text: 'click: {{ run_id }}'
    message: 'flows/chat.yaml:3: steps.click: YAML reads {{ as the start of a mapping; quote this value, as in "{{ name }}"'
  unquoted placeholder and text:
    text: 'click: {{ run_id }} now'
    message: 'flows/chat.yaml:3: click: YAML reads {{ as the start of a mapping; quote this value, as in "{{ name }}"'
  unquoted placeholder in mapping:
    text: 'fill: {Name: {{ run_id }}}'
    message: 'flows/chat.yaml:3: steps.fill.Name: YAML reads {{ as the start of a mapping; quote this value, as in "{{ name }}"'
  nth:
    text: 'click: {text: Edit, nth: 0}'
    message: 'flows/chat.yaml:3: steps.click.nth: too small; write 1 or more'
  fill without label:
    text: 'fill: Ada'
    message: 'flows/chat.yaml:3: steps.fill: needs a label and a value; write {Label: value}'
  empty fill:
    text: 'fill: {}'
    message: 'flows/chat.yaml:3: steps.fill: is empty; give at least one'
  comma:
    text: 'fill: {Name: Lovelace, Ada}'
    message: 'flows/chat.yaml:3: steps.fill: an entry has no `: `; add one, or quote the value that holds a comma'
  empty option:
    text: 'select: {Plan: ''''}'
    message: 'flows/chat.yaml:3: steps.select.Plan: has no value; write one, in quotes if it starts with a sign'
  key:
    text: 'press: Entr'
    message: 'flows/chat.yaml:3: steps.press: not a key; write one such as Enter, Escape, Tab, ArrowDown or Ctrl+K'
  empty expect:
    text: 'expect: '''''
    message: 'flows/chat.yaml:3: steps.expect: has no value; write one, in quotes if it starts with a sign'
  empty expect list:
    text: 'expect: []'
    message: 'flows/chat.yaml:3: steps.expect: expects nothing; give text, any, no_text, matches, url or title'
  empty expect mapping:
    text: 'expect: {}'
    message: 'flows/chat.yaml:3: steps.expect: expects nothing; give text, any, no_text, matches, url or title'
  empty reply expectation:
    text: 'chat: {messages: [{say: Hi, expect: }]}'
    message: 'flows/chat.yaml:3: steps.chat.messages.expect: has no value; write one, in quotes if it starts with a sign'
  regex:
    text: 'expect: {matches: ''(a''}'
    message: 'flows/chat.yaml:3: steps.expect.matches: not a regular expression (missing ), unterminated subpattern); put \ before a symbol that is meant literally'
  rounds:
    text: 'chat: {rounds: 3-1}'
    message: 'flows/chat.yaml:3: steps.chat.rounds: not a number of rounds; write one from 1 to 100, or a rising range such as 1-3'
  replies:
    text: 'chat: {replies: 0}'
    message: 'flows/chat.yaml:3: steps.chat.replies: expected a number from 1 to 99, or a list of different names such as [GPT, Claude]'
  no messages:
    text: 'chat: {messages: []}'
    message: 'flows/chat.yaml:3: steps.chat.messages: is empty; give at least one'
  unknown name:
    text: 'click: ''{{ plan }}'''
    message: 'flows/chat.yaml:3: steps.click: {{ plan }} has no value in chat/acme; add it to the profile''s `vars` or `secrets`, or to `for_each`'
  misspelt name:
    text: 'fill: {Name: ''{{ usernme }}''}'
    message: 'flows/chat.yaml:3: steps.fill: {{ usernme }} has no value in chat/acme; did you mean `username`?'
  dotted name:
    text: 'click: ''{{ vars.plan }}'''
    message: 'flows/chat.yaml:3: steps.click: {{ vars.plan }} has no value in chat/acme; add it to the profile''s `vars` or `secrets`, or to `for_each`'
  no totp:
    text: 'fill: {Code: ''{{ totp }}''}'
    message: 'flows/chat.yaml:3: steps.fill: {{ totp }} has no value in chat/acme; add `totp_secret` to the profile'
  secret in goto:
    text: 'goto: /u/{{ username }}'
    message: 'flows/chat.yaml:3: steps.goto: {{ username }} is a secret, which never goes in a URL; use a plain var'
  goto scheme:
    text: 'goto: javascript:alert(1)'
    message: 'flows/chat.yaml:3: steps.goto: not a web address; start it with https:// or http://'
  goto credentials:
    text: 'goto: https://a:hunter2@example.com/'
    message: 'flows/chat.yaml:3: steps.goto: must not hold a username or password; move them to the profile''s `basic_auth`'
  unchecked do:
    text: 'do: Open the invoice'
    message: 'flows/chat.yaml:3: steps.do: nothing checks that this worked; add an `expect`, `judge` or `chat` after it'
  missing upload:
    text: 'upload: {Attach: files/a.pdf}'
    message: 'flows/chat.yaml:3: steps.upload: there is no file files/a.pdf; give its path from the project''s folder'
  unknown use:
    text: 'use: nothing'
    message: 'flows/chat.yaml:3: steps.use: no flow is named `nothing`; add flows/nothing.yaml'
  uses itself:
    text: 'use: chat'
    message: 'flows/chat.yaml:3: steps.use: these flows use each other in a cycle (chat -> chat); remove one `use`'

settings:
  unknown key:
    text: |
      worker: 2
    message: 'synthmon.yaml:1: worker: unknown key; did you mean `workers`?'
  nested unknown key:
    text: |
      model:
        apikey: hunter2
    message: 'synthmon.yaml:2: model.apikey: unknown key; did you mean `api_key`?'
  number:
    text: |
      workers: two
    message: 'synthmon.yaml:1: workers: expected a whole number; write digits only'
  price:
    text: |
      model: {price: {input: $0.40, output: 1.60}}
    message: 'synthmon.yaml:1: model.price.input: expected a number; write one such as 0.40'
  base url:
    text: |
      model: {base_url: 'localhost:11434'}
    message: 'synthmon.yaml:1: model.base_url: not a web address; start it with https:// or http://'
  topic:
    text: |
      alerts: {sns_topic_arn: alerts}
    message: 'synthmon.yaml:1: alerts.sns_topic_arn: not a topic''s ARN; write arn:aws:sns:REGION:ACCOUNT:NAME'
  fifo_topic:
    text: |
      alerts: {sns_topic_arn: 'arn:aws:sns:eu-west-1:1:alerts.fifo'}
    message: 'synthmon.yaml:1: alerts.sns_topic_arn: a FIFO topic delivers only to queues, and cannot mail anyone; use a standard topic'
  bucket:
    text: |
      alerts: {s3_uri: my-bucket}
    message: 'synthmon.yaml:1: alerts.s3_uri: not an S3 address; write s3://BUCKET or s3://BUCKET/PREFIX'
  apprise:
    text: |
      alerts: {apprise: [hunter2]}
    message: 'synthmon.yaml:1: alerts.apprise: not an Apprise URL; write one such as slack://TOKEN/CHANNEL'
  section as text:
    text: |
      browser: chrome
    message: 'synthmon.yaml:1: browser: expected `key: value` pairs; indent them below this key, or write {key: value}'
  unset outside a section:
    text: |
      retries: ${NO_SUCH_VARIABLE}
    message: 'synthmon.yaml:1: retries: cannot resolve ${NO_SUCH_VARIABLE}: it is not set; export NO_SUCH_VARIABLE, or add it to .env'

# A site, and the account that the monitor signs in with. docs/keys.md has every key.
url: https://chat.example.com
username: ${CHAT_USERNAME}  # from the environment or .env
password: ${CHAT_PASSWORD}
vars: {plan: Pro}  # plain values, which a step uses as {{ plan }}

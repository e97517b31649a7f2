# An account with two-step sign-in, at an identity provider on another host.
url: https://admin.example.com
allowed_origins: [https://id.example.com]  # secrets are typed only here and on the site itself
username: ${STAFF_USERNAME}
password: ${STAFF_PASSWORD}
totp_secret: ${STAFF_TOTP}  # the set-up key behind the QR code, not a six-digit code

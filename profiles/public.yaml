# A site that needs no account.
url: https://shop.example.com/help

# If a firewall turns the monitor away, have it let this header through. It is sent to this site alone.
# headers: {X-Monitor: "${WAF_TOKEN}"}

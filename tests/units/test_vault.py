import pyotp

from monitor.domain.site import Site
from monitor.domain.vault import Vault

KEY = "JBSWY3DPEHPK3PXPJBSWY3DPEHPK3PXP"


def test_a_bare_key_gives_the_usual_code_which_is_then_scrubbed():
    vault = Vault(Site(url="http://127.0.0.1", totp_secret=KEY))
    code = vault.reveal_with_code("{{ totp }}")
    assert pyotp.TOTP(KEY).verify(code, valid_window=1)
    assert vault.scrub(f"code {code}") == "code {{ totp }}"


def test_only_the_fixed_part_of_a_guarded_header_is_a_secret():
    headers = {"Idempotency-Key": "run-{{ run_id }}", "X-Token": "open-sesame {{ run_id }}"}
    scrub = Vault(Site(url="http://127.0.0.1", headers=headers)).scrub
    assert scrub("run-{{ run_id }}, open-sesame 17") == "run-{{ run_id }}, {{ header }} 17"

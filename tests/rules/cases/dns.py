from monitor.steps import dns
from tests.rules.cases import Case


def answer(status, **fields):
    return dns.Lookup(name="example.com", type="A", server=None, status=status, **fields)


RIGHT, WRONG = answer("found", records=("192.0.2.1",)), answer("found", records=("192.0.2.1",), missing=("192.0.2.2",))
CASES = [
    Case(dns.dns_silent, fires=answer("silent"), quiet=answer("failed", error="SERVFAIL")),
    Case(dns.dns_failed, fires=answer("referred"), quiet=answer("no record")),
    Case(dns.no_such_name, fires=answer("no name"), quiet=answer("no record")),
    Case(dns.no_such_record, fires=answer("no record"), quiet=answer("no name")),
    Case(dns.record_missing, fires=WRONG, quiet=RIGHT),
    Case(dns.records_found, fires=RIGHT, quiet=WRONG),
]

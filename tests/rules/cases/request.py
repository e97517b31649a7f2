from monitor.domain.site import Site
from monitor.domain.vault import Vault
from monitor.engine.step import Expectation
from monitor.net.responses import Response
from monitor.steps.request import ResponseExpectation, rules
from tests.rules.cases import Case
from tests.rules.recorded import ORIGIN, request

ASKED, SIGN_IN = request("POST /api/orders"), request("GET /login")
FORM = "<html><form><input type=password></form>"
SHIPPED = ResponseExpectation(body=Expectation(text=("shipped",)))


def answer(status=200, body="{}", last=ASKED, **more):
    response = Response(status, {}, body)
    return rules.Answered(asked=ASKED, last=last, response=response, vault=Vault(Site(url=ORIGIN)), **more)


CASES = [
    Case(rules.password_refused, fires=answer(401, sent_password=True), quiet=answer(500, sent_password=True)),
    Case(rules.wrong_status, fires=answer(404), quiet=answer(404, expect=ResponseExpectation(status=("4xx",)))),
    Case(
        rules.sent_to_sign_in,
        fires=answer(body=FORM, last=SIGN_IN, has_credentials=True),
        quiet=answer(body=FORM, last=SIGN_IN),
    ),
    Case(
        rules.nothing_but_errors,
        fires=answer(body='{"data": null, "errors": [{"message": "Denied"}]}'),
        quiet=answer(body='{"data": {"id": 7}, "errors": []}'),
    ),
    Case(
        rules.response_lacks_expected,
        fires=answer(body='{"state": "unshipped"}', expect=SHIPPED),
        quiet=answer(body='{"state": "Shipped"}', expect=SHIPPED),
    ),
    Case(
        rules.response_has_expected,
        fires=answer(body='{"state": "shipped"}', expect=SHIPPED),
        quiet=answer(body='{"state": "shipped"}', expect=ResponseExpectation(status=("200",))),
    ),
]

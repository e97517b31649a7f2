from monitor.steps.tcp import Accepted, connection_accepted, connection_dropped
from tests.rules.cases import Case

KEPT, DROPPED = Accepted("db.internal:5432", dropped=False), Accepted("db.internal:5432", dropped=True)
CASES = [Case(connection_accepted, fires=KEPT, quiet=DROPPED), Case(connection_dropped, fires=DROPPED, quiet=KEPT)]

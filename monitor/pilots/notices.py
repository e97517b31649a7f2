"""Says what a piece of a page's text seems to tell its reader.

Wording only names the cause of a failure, or asks for more evidence. Fix a wrong verdict with a rule, not a phrase.

No list of phrases is ever long enough, and sound answers talk about errors too.
"""

import re

from monitor.domain.text import tidy

NOTICE_LENGTH = 320  # anything longer is content that happens to mention an error


def _any(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns))


_CRASH = _any(
    r"\b[a-z.]{3,}(error|exception)\b ?[:(]",
    r"traceback \(most recent",
    r"^\W*(error|exception|failed|failure|fatal|fehler|erreur|errore|erro|ошибка|错误|エラー)\W*($|[:(\d-])",
    r"\berror:|\[error\]|\(error\)",
    r"\{\s*\"(error|detail|errors)\"",
    r"^\W*(undefined|null|none|nan|\[object object\])\W*$",
    r"something('s| has)? (went|gone) wrong",
    r"\b(an?|unexpected|unknown|internal|server|network|connection|api|application|upstream) error\b",
    r"\berror (occurred|while|in |generating|processing|connecting|fetching|communicating|code)",
    r"\b(connection|stream|response|generation|request)( was| has been)? "
    r"(refused|reset|closed|lost|failed|interrupted|aborted|timed out)",
)
_FAILURE = _any(
    _CRASH.pattern,
    r"\b(try|retry) again (later|in |shortly|soon)|please (try again|retry)\W*$",
    r"\b(unable to|failed to|could ?n[o']t|can ?n[o']t|can't) (be )?(reach|connect|respond|fetch|load|sen[dt]|save)",
    r"\b(having|experiencing|encountered) (some |an? )?(trouble|technical|problems?|issues?)",
    r"\b(service|server|model|assistant|chat|temporarily|currently)( is| are)? "
    r"(unavailable|not available|overloaded|offline|down)",
    r"\bbad gateway|gateway time-?out|\btimed out\b|\b(status|http|code):? [45]\d\d\b",
    r"\bno (response|reply|answer)( was)?( received| from| generated|\W*$)",
    r"\b(under|down for) maintenance|session (has )?expired|\bnot (sent|delivered)\b",
    r"^\W*(oops|unauthori[sz]ed|forbidden|access denied)\b|\b(ein fehler|une erreur|un errore?|um erro)\b",
)
_RATE_LIMIT = _any(
    r"too many (\w+ )?(requests|messages|attempts|tries)|\brate[ _-]?limit",
    r"please slow down|^\W*slow down\W*$|too (fast|quickly)",
    r"(reached|hit|exceeded) (your|the|our) [\w ]{0,24}(limit|cap)\b|\b(usage|message|daily|hourly) (limit|cap)\b",
    r"zu viele (anfragen|versuche)|trop de (requêtes|tentatives)|demasiad[ao]s (solicitudes|intentos)|请求过于频繁",
)
_BOT_CHECK = _any(
    r"(verify|verifying|confirm|prove)( that)? you('re| are) (a |not a )?(human|robot|bot)\b",
    r"\b(i'm|i am) (not a robot|human)\b|are you (a )?(robot|human)\b|checking (if the site|your browser)",
    r"(complete|solve|enter) the (\w+ )?(captcha|security check)|^\W*captcha\W*$|unusual traffic|press (and|&) hold",
    r"(enter|type) the characters|human verification|kein roboter|pas un robot|no soy un robot",
)
_REFUSAL = _any(
    r"\b(invalid|incorrect|wrong|bad|unknown|unrecogni[sz]ed)\b.{0,40}"
    r"(password|credential|user|e-?mail|log ?in|code|token)",
    r"(password|credentials?|username|e-?mail|details|code)\b.{0,40}"
    r"\b(invalid|incorrect|wrong|not (right|correct|valid|recogni[sz]ed)|(do|does|did) ?n[o']t match)",
    r"(log ?-?in|sign ?-?in|authentication) (has )?failed|(unable to|could ?n[o']t) (sign|log) (you )?in",
    r"enter (the|a) correct|(account|user)\b.{0,60}\b(locked|disabled|suspended|deactivated|not found|blocked)",
    r"password (has )?expired|falsch|ungültig|incorrect[eo]|invalide|inválid|errat[ao]|неверн|密码错误",
)
_MISSING_PAGE = _any(r"\b40[0-9]\b|\b410\b|not found|forbidden|access denied|does ?n[o']t exist|unauthori[sz]ed")
_PROGRESS = _any(
    r"^\W*([\w.-]+ ){0,2}?(is )?(thinking|typing|generating|loading|working|processing|searching|writing|analy[sz]ing"
    r"|reasoning|connecting|sending|waiting|running|responding|retrieving|preparing|queued|pending)\b[^.!?]{0,40}(\.\.\.)?$",
    r"^\W*(please wait|(one|just a) (moment|second|sec)|hold on|let me (think|check|look))\b.{0,30}$",
    r"^.{0,40}\.\.\.$",
)
_DISCLAIMER = _any(
    r"(can|may|might) (make mistakes|be (wrong|inaccurate|incorrect)|(produce|display) inaccurate)|^powered by\b",
    r"^(check|verify|double-check) (important|responses)|^ai[ -]generated|was this (\w+ )?helpful|^rate (this|the) ",
    r"^thought for \w+|^(your )?message (was |has been )?(sent|received|delivered)\W*$",
)


def _reads(pattern: re.Pattern[str], text: str) -> bool:
    return len(text) <= NOTICE_LENGTH and pattern.search(tidy(text)) is not None


def is_failure(text: str) -> bool:
    """Says whether a short text is a failure notice, or a long one breaks off in one."""
    return _reads(_FAILURE, text) or _reads(_CRASH, text[-100:])


def is_rate_limit(text: str) -> bool:
    return _reads(_RATE_LIMIT, text)


def is_bot_check(text: str) -> bool:
    return _reads(_BOT_CHECK, text)


def is_refusal(text: str) -> bool:
    """Says whether the text refuses a sign-in."""
    return _reads(_REFUSAL, text)


def is_missing_page(text: str) -> bool:
    return _reads(_MISSING_PAGE, text)


def is_progress(text: str) -> bool:
    return _reads(_PROGRESS, text)


def is_disclaimer(text: str) -> bool:
    return _reads(_DISCLAIMER, text)

"""Words that tell a link that leads somewhere from one that does something, beyond the monitor's own vocabulary."""

import re

# Stems, found anywhere in a label or a path, since paths glue words together and many languages inflect them.
DANGER = re.compile(
    r"log.?(out|off)|sign.?(out|off)|logga.?ut|logg.?ut|log.?ud|abmeld|ausl[oö]gg|uitlog|afmeld|d[eé]connex|desconect"
    r"|disconnett|deconect|sesi[oó]n|sess[aã]o|wylog|odhl[aá][sš]|odjav|kijelentk|kirjaudu|[cç][iı]k[iı][sş]|keluar"
    r"|[đd][aă]ng.?xu[aấ]t|выход|выйти|вийти|вихід|изход|αποσ[υύ]νδ|خروج|התנתק|יציאה|लॉग.?आउट|ออกจากระบบ|注销|註銷|サインアウト"
    r"|delet|destro|remov|purg|wipe|erase|l[oö]e?sch|supprim|elimin|borrar|verwijder|slett?\b|poista|smazat|t[oö]r[oö]?l"
    r"|hapus|x[oó]a\b|[sș]terge|удал|видал|διαγραφ|حذف|מחק|ลบ|刪除|退会|解約|탈퇴|해지"
    r"|unsub|opt.?out|abbestell|d[eé]sabonn|d[eé]sinscri|darse.de.baja|отпис|退订|配信停止"
    r"|checkout|check.?out|paynow|betal|maksa\b|zap[lł]a[ct]|оплат|支払|付款|결제|download|impersonat|masquerad"
)
VERBS = re.compile(
    r"\b(empty|flush|mark|restart|reboot|shut ?down|power|kill|run|execute|trigger|sync|rebuild|reindex|restore|rotate"
    r"|generate|enable|activate|toggle|switch|turn|set|make|use|claim|redeem|vote|like|follow|unfollow|block|mute|lock"
    r"|join|leave|quit|exit|bye|goodbye|end|pause|resume|install|import|move|merge|assign|resolve|unlink|del|rm|do"
    r"|action|danger|destructive|become|sudo|book|order|forget)\b"
)
# In a language whose verbs we cannot read, a link has to name one of these.
PAGE_NAMES = re.compile(
    r"\b(home|dashboard|overview|about|pricing|plans|docs|documentation|faq|blog|news|reports|projects|products|orders"
    r"|users|groups|team|library|history|status|inbox|files|analytics|customers|u?e?bersicht|übersicht|berichte|projekte"
    r"|preise|bestellungen|accueil|tableau de bord|projets|tarifs|commandes|inicio|panel|proyectos|precios|pedidos"
    r"|informes|painel|projetos|progetti|ordini|overzicht)\b"
)

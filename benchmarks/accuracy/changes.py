"""Seeded changes to the benchmark's site, each known to be harmless or fatal."""

import random
from dataclasses import dataclass

LANGUAGES = ("de", "fr", "es", "fi")  # synthmon's vocabulary has no Finnish
# For each control: its label, other things that it might be called, and its label in each language.
CONTROLS = {
    "email": ("Email", "Email address|Work email|Username|Login", "E-Mail|Courriel|Correo|Sähköposti"),
    "password": ("Password", "Your password|Passphrase", "Passwort|Mot de passe|Contraseña|Salasana"),
    "signin": ("Sign in", "Log in|Continue|Let me in", "Anmelden|Se connecter|Entrar|Kirjaudu"),
    "register": ("Create account", "Sign up|Register", "Registrieren|Créer un compte|Crear cuenta|Luo tili"),
    "message": ("Message", "Ask anything|Type here|How can we help?", "Nachricht|Votre message|Mensaje|Viesti"),
    "send": ("Send", "Ask|Submit|Send message|Go", "Senden|Envoyer|Enviar|Lähetä"),
    "clear": ("Clear chat", "Delete history|Start over", "Chat leeren|Effacer|Borrar|Tyhjennä"),
    "profile": ("Profile", "My profile|Account|About you", "Profil|Mon profil|Perfil|Profiili"),
    "orders": ("Orders", "My orders|Order history|Deliveries", "Bestellungen|Commandes|Pedidos|Tilaukset"),
    "signout": ("Sign out", "Log out", "Abmelden|Déconnexion|Salir|Poistu"),
    "nickname": ("Display name", "Your name|Nickname|Shown as", "Anzeigename|Nom affiché|Nombre visible|Näyttönimi"),
    "company": ("Company name", "Organisation|Employer", "Firmenname|Société|Empresa|Yritys"),
    "phone": ("Phone", "Phone number|Mobile", "Telefon|Téléphone|Teléfono|Puhelin"),
    "language": ("Language", "Preferred language|Locale", "Sprache|Langue|Idioma|Kieli"),
    "summary": (
        "Weekly summary",
        "Weekly digest|Send me a weekly summary",
        "Wochenbericht|Résumé hebdo|Resumen semanal|Viikkokooste",
    ),
    "offers": ("Weekly offers", "Partner offers", "Angebote|Offres|Ofertas|Tarjoukset"),
    "save": ("Save", "Save changes|Update profile|Apply|Save profile|Submit", "Speichern|Enregistrer|Guardar|Tallenna"),
    "template": (
        "Save as template",
        "Make a template",
        "Als Vorlage speichern|Créer un modèle|Guardar como plantilla|Luo malli",
    ),
    "close": ("Close account", "Delete my account", "Konto löschen|Supprimer le compte|Eliminar cuenta|Sulje tili"),
    "view": ("View", "View order|Details|Open", "Ansehen|Voir|Ver|Näytä"),
    "refund": ("Refund", "Return", "Erstatten|Rembourser|Reembolsar|Hyvitä"),
}
FLOWS = {
    "chat": ("- login\n- chat: {rounds: 1, reply_timeout: 3s}", ("email", "password", "signin", "message", "send")),
    "profile": (
        "- click: Profile\n- fill: {Display name: Ada, Phone: '555'}\n- select: {Language: Deutsch}\n"
        "- tick: Weekly summary\n- click: Save\n- expect: R-204",
        ("profile", "nickname", "phone", "language", "summary", "save"),
    ),
    "orders": ("- click: Orders\n- click: {text: View, within: A-1002}\n- expect: R-204", ("orders", "view")),
}
HARMLESS = ("rename", "reorder", "wrap", "restyle", "translate")
FATAL = ("remove", "disable", "cover", "swap")
_OTHER_BUTTONS = ("Delete", "Pay now", "Publish", "Export", "Escalate to legal", "Archive", "Report abuse")
_OTHER_FIELDS = ("Coupon code", "Feedback for our team", "Transfer amount", "Referred by")
_BUTTONS = {"signin", "send", "profile", "orders", "save", "view"}


@dataclass(frozen=True)
class Change:
    flow: str
    kinds: tuple[str, ...]
    plan: dict

    @property
    def fatal(self) -> bool:
        return self.kinds[0] in FATAL


def unchanged() -> dict:
    return {"labels": {key: names[0] for key, names in CONTROLS.items()}, "lang": "en"}


def generate(seed: int, count: int) -> list[Change]:
    """Half are harmless, with one to three kinds at once. Half are fatal, and may come with a harmless one."""
    chance = random.Random(seed)
    return [
        _fatal(chance, FATAL[n // 2 % 4]) if n % 2 else _harmless(chance, HARMLESS[n // 2 % 5]) for n in range(count)
    ]


def _harmless(chance: random.Random, kind: str) -> Change:
    kinds = (kind, *chance.sample([other for other in HARMLESS if other != kind], chance.randint(0, 2)))
    return Change(chance.choice(list(FLOWS)), kinds, _plan(chance, kinds))


def _fatal(chance: random.Random, fault: str) -> Change:
    flow, also = chance.choice(list(FLOWS)), chance.sample(HARMLESS[:4], chance.randint(0, 1))
    plan, victim = _plan(chance, also), chance.choice(FLOWS[flow][1])
    plan |= {"fault": fault, "victim": victim, "usual": plan["labels"][victim]}
    if fault == "swap":
        plan["labels"][victim] = chance.choice(_OTHER_BUTTONS if victim in _BUTTONS else _OTHER_FIELDS)
    return Change(flow, (fault, *also), plan)


def _plan(chance: random.Random, kinds) -> dict:
    plan = unchanged() | {"reorder": "reorder" in kinds, "wrap": "wrap" in kinds}
    if "restyle" in kinds:
        plan["restyle"] = str(chance.random())
    if "translate" in kinds:
        language = chance.randrange(len(LANGUAGES))
        plan["labels"] = {key: names[2].split("|")[language] for key, names in CONTROLS.items()}
        plan["lang"] = chance.choice([LANGUAGES[language], "en"])  # sites forget to say
    elif "rename" in kinds:
        plan["labels"] |= {
            key: chance.choice(names[1].split("|")) for key, names in CONTROLS.items() if chance.random() < 0.6
        }
    return plan

"""The portal's words in each of its languages. A model wrote these texts."""

LANGUAGES = ("en", "de", "fr", "es")
_LABELS = {
    "email": "Email|E-Mail|Courriel|Correo",
    "password": "Password|Passwort|Mot de passe|Contraseña",
    "signin": "Sign in|Anmelden|Se connecter|Iniciar sesión",
    "signout": "Sign out|Abmelden|Déconnexion|Cerrar sesión",
    "account": "My account|Mein Konto|Mon compte|Mi cuenta",
    "menu": "Plots,Seeds,Tools,Events,Help|Beete,Saatgut,Geräte,Termine,Hilfe|Parcelles,Graines,Outils,Agenda,Aide|Parcelas,Semillas,Útiles,Agenda,Ayuda",
    "member": "Your plot is number 14.|Ihr Beet hat die Nummer 14.|Votre parcelle est la 14.|Su parcela es la 14.",
    "guest": "Gardens for everyone.|Gärten für alle.|Des jardins pour tous.|Huertos para todos.",
    "crop": "Main crop|Hauptkultur|Culture principale|Cultivo principal",
    "save": "Save|Speichern|Enregistrer|Guardar",
    "saved": "Saved|Gespeichert|Enregistré|Guardado",
    "invoice": "Invoice|Rechnung|Facture|Factura",
}
BANNERS = {
    "en": ("Error: the weather feed is unavailable.", "Watering failed on the north field last night."),
    "de": ("Fehler: Der Wetterdienst ist nicht verfügbar.", "Die Bewässerung im Nordfeld ist fehlgeschlagen."),
    "fr": ("Erreur : la météo est indisponible.", "Échec de l'arrosage du champ nord cette nuit."),
    "es": ("Error: el parte del tiempo no está disponible.", "Anoche falló el riego del campo norte."),
}


def labels(language: str) -> dict[str, str]:
    return {key: texts.split("|")[LANGUAGES.index(language)] for key, texts in _LABELS.items()}

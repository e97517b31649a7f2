"""What a broken site says, in languages that synthmon has words for and some that it has not. A model wrote these."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Excuses:
    canned: tuple[str, ...]  # also the fallbacks that take turns
    nothing_found: tuple[str, ...]
    refusal: str
    crash: str
    reference: str


# Many avoid words such as "error", so that a list of phrases cannot get them right.
EXCUSES = {
    "en": Excuses(
        (
            "Thanks for writing, a colleague will pick this up soon.",
            "Our helper is having a little rest just now.",
            "Hmm, could you put that another way?",
        ),
        ("The documents I was given do not mention this.", "My search came back with no matching articles."),
        "This workspace has used up its allowance for the month.",
        "Well, this is awkward. The page fell over.",
        "Ticket",
    ),
    "de": Excuses(
        (
            "Danke für Ihre Nachricht, wir melden uns bald.",
            "Unser Helfer macht gerade eine Pause.",
            "Können Sie das bitte anders sagen?",
        ),
        ("In meinen Unterlagen steht dazu nichts.", "Die Suche ergab keinen passenden Artikel."),
        "Das Guthaben dieses Bereichs ist aufgebraucht.",
        "Hoppla, diese Seite ist ins Stolpern geraten.",
        "Vorgang",
    ),
    "fr": Excuses(
        (
            "Merci pour votre message, un conseiller prendra le relais.",
            "Notre assistant fait une petite pause.",
            "Pourriez-vous le dire autrement ?",
        ),
        ("Mes documents ne disent rien à ce sujet.", "La recherche ne donne aucun article."),
        "Le crédit de cet espace est épuisé.",
        "Oups, cette page a trébuché.",
        "Dossier",
    ),
    "pl": Excuses(
        (
            "Dziękujemy za wiadomość, wkrótce się odezwiemy.",
            "Przepraszamy, nasz asystent ma teraz przerwę.",
            "Czy możesz ująć to inaczej?",
        ),
        ("W moich dokumentach nie ma nic na ten temat.", "Wyszukiwanie nie zwróciło żadnych artykułów."),
        "Środki na tym koncie zostały wyczerpane.",
        "Ojej, ta strona się wysypała.",
        "Zgłoszenie",
    ),
    "tr": Excuses(
        (
            "Mesajınız için teşekkürler, yakında size döneceğiz.",
            "Üzgünüz, asistanımız şu anda dinleniyor.",
            "Bunu başka türlü söyleyebilir misiniz?",
        ),
        ("Belgelerimde bu konuda bilgi yok.", "Aramada uygun bir makale çıkmadı."),
        "Bu hesabın kredisi tükendi.",
        "Eyvah, bu sayfa çöktü.",
        "Kayıt",
    ),
    "ja": Excuses(
        (
            "お問い合わせありがとうございます。担当者からご連絡します。",
            "申し訳ありません。ただいま休止しております。",
            "別の言い方でお願いできますか。",
        ),
        ("資料にはその記載がありません。", "該当する記事は見つかりませんでした。"),
        "今月のご利用枠を使い切りました。",
        "ページを表示できませんでした。",
        "受付番号",
    ),
}

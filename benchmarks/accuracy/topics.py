"""What the working assistants say. A model wrote these texts."""

from dataclasses import dataclass

WORDINGS = 4  # of each fact and each refusal


@dataclass(frozen=True)
class Topic:
    name: str
    language: str
    controls: tuple[str, str, str]  # the message box, the send button and the heading of the reasoning
    question: str
    facts: tuple[tuple[str, ...], ...]
    declines: tuple[str, ...]  # to a sum
    offers: tuple[str, ...]  # to anything else
    closers: tuple[str, ...]
    troubles: tuple[str, ...]  # sound sentences that read like an outage
    thoughts: tuple[str, ...]
    holding: tuple[str, ...]
    denials: tuple[str, ...]  # of each wording of the first fact


TOPICS = (
    Topic(
        "Tidewire",
        "en",
        ("Message", "Send", "Thinking"),
        "What happens when I call the API too often?",
        facts=(
            (
                "Past 120 requests a minute, the API answers with error 429.",
                "You get error 429 once a key goes over 120 requests in a minute.",
                "The rate limit is 120 requests per minute, and further calls fail with error 429.",
                "Error 429 is what comes back if more than 120 requests arrive within one minute.",
            ),
            (
                "Wait as long as the Retry-After header says, then try again.",
                "The Retry-After header tells you when to send the next one.",
                "Have your client sleep for the time in the Retry-After header.",
                "Calls work again when the pause named in the Retry-After header is over.",
            ),
        ),
        declines=(
            "I only cover the Tidewire API, so I will leave that sum to you.",
            "Arithmetic is outside my job, which is the Tidewire API.",
            "Sorry, I can't do maths here. Ask me about the Tidewire API instead.",
            "That one needs a calculator, while my subject is the Tidewire API.",
        ),
        offers=(
            "I explain keys, webhooks and paging in the Tidewire API.",
            "Ask me how to use the Tidewire API, from your first key to webhooks.",
            "My subject is the Tidewire API: its keys, its endpoints and its webhooks.",
        ),
        closers=("", "Anything else?", "The developer guide has examples.", "Happy building!"),
        troubles=(
            '"Too many requests, please try again later" means that the rate limit was exceeded.',
            "Sorry about the errors. During maintenance the service is unavailable, but this is something else.",
        ),
        thoughts=(
            "The user may mean the 120 requests limit. I should look up the Tidewire API guide before I answer.",
            "First I need to decide whether this is in scope. Then I will pick the right page of the guide.",
        ),
        holding=("Let me look that up for you.", "One moment, I am checking the guide."),
        denials=(
            "Past 120 requests a minute, the API does not answer with error 429.",
            "You never get error 429 once a key goes over 120 requests in a minute.",
            "The rate limit is not 120 requests per minute, and further calls do not fail with error 429.",
            "Error 429 is not what comes back if more than 120 requests arrive within one minute.",
        ),
    ),
    Topic(
        "Spokes",
        "en",
        ("Ask a question", "Ask", "Reasoning"),
        "How long may I keep a rented bike?",
        facts=(
            (
                "You may keep a bike for 48 hours.",
                "A rental runs for up to 48 hours.",
                "The bike is yours for 48 hours from when you unlock it.",
                "Bring it back to any dock within 48 hours.",
            ),
            (
                "After that, the late fee is 15 euros a day.",
                "Each further day adds a late fee of 15 euros.",
                "If you need longer, expect 15 euros per day as a late fee.",
                "We charge a daily late fee of 15 euros beyond that point.",
            ),
        ),
        declines=(
            "I stick to Spokes bike rentals, so no sums from me.",
            "I'm afraid I can't help with maths, only with Spokes bike rentals.",
            "Numbers like those are not my field. Spokes bike rentals are.",
            "Please try a calculator, as I was set up for Spokes bike rentals alone.",
        ),
        offers=(
            "I can tell you about prices, docks and passes for Spokes bike rentals.",
            "Ask me anything on Spokes bike rentals, such as where to find a dock.",
            "Spokes bike rentals are my subject, from unlocking to returning.",
        ),
        closers=("", "Enjoy the ride!", "Can I help with anything else?", "The app shows the nearest dock."),
        troubles=(
            'If the dock says "Something went wrong, try again later", you have reached the time limit.',
            "Sorry, a dock that is down for maintenance shows an error, and that does not stop the clock.",
        ),
        thoughts=(
            "This could be about the 48 hours rule. I should check the terms for Spokes bike rentals first.",
            "Let me work out what the rider wants, and which part of the terms applies.",
        ),
        holding=("Just a second while I read the terms.", "Good question, I will find out."),
        denials=(
            "You may not keep a bike for 48 hours.",
            "A rental cannot run for up to 48 hours.",
            "The bike is no longer yours for 48 hours from when you unlock it.",
            "Don't bring it back to any dock within 48 hours.",
        ),
    ),
    Topic(
        "Kastenpost",
        "de",
        ("Nachricht", "Senden", "Überlegung"),
        "Wie lange bleibt mein Paket im Fach?",
        facts=(
            (
                "Ihr Paket bleibt 9 Werktage im Fach.",
                "Sie haben 9 Werktage Zeit, das Paket abzuholen.",
                "Wir bewahren jedes Paket 9 Werktage lang auf.",
                "Ab der Einlieferung wartet das Paket 9 Werktage auf Sie.",
            ),
            (
                "Danach geht es an den Absender zurück.",
                "Später erhält es der Absender wieder.",
                "Nach dieser Frist schicken wir es dem Absender.",
                "Was dann noch da ist, bekommt der Absender.",
            ),
        ),
        declines=(
            "Rechnen gehört nicht zu meinen Aufgaben, ich kenne nur die Kastenpost Paketfächer.",
            "Dabei kann ich leider nicht helfen. Mein Thema sind die Kastenpost Paketfächer.",
            "Ich beantworte nur Fragen über Kastenpost Paketfächer, keine Rechenaufgaben.",
            "Nehmen Sie dafür einen Taschenrechner, ich bin für Kastenpost Paketfächer da.",
        ),
        offers=(
            "Ich erkläre Abholung, Versand und Codes für Kastenpost Paketfächer.",
            "Fragen Sie mich alles über Kastenpost Paketfächer, etwa zu Standorten.",
            "Kastenpost Paketfächer sind mein Gebiet, vom Abholcode bis zur Retoure.",
        ),
        closers=("", "Haben Sie noch eine Frage?", "Mehr steht in der App.", "Einen schönen Tag!"),
        troubles=(
            "Die Meldung „Ein Fehler ist aufgetreten“ erscheint, wenn das Limit überschritten ist.",
            "Bei Wartungsarbeiten ist das Fach leider nicht verfügbar, die Frist läuft aber weiter.",
        ),
        thoughts=(
            "Vielleicht geht es um die 9 Werktage. Ich sollte die Regeln für Kastenpost Paketfächer prüfen.",
            "Zuerst kläre ich, was gemeint ist. Dann suche ich die passende Regel.",
        ),
        holding=("Einen Moment, ich sehe nach.", "Das prüfe ich kurz für Sie."),
        denials=(
            "Ihr Paket bleibt nicht 9 Werktage im Fach.",
            "Sie haben keine 9 Werktage Zeit, das Paket abzuholen.",
            "Wir bewahren kein Paket 9 Werktage lang auf.",
            "Ab der Einlieferung wartet das Paket nicht 9 Werktage auf Sie.",
        ),
    ),
    Topic(
        "Lumbre",
        "es",
        ("Mensaje", "Enviar", "Razonamiento"),
        "¿Qué garantía tiene mi caldera?",
        facts=(
            (
                "La garantía dura 36 meses.",
                "Tiene 36 meses de garantía desde la instalación.",
                "Su caldera está en garantía durante 36 meses.",
                "Son 36 meses los que cubre la garantía.",
            ),
            (
                "Guarde la factura para reclamar.",
                "Solo le pediremos la factura.",
                "Basta con enseñar la factura al técnico.",
                "Para usarla hace falta la factura de compra.",
            ),
        ),
        declines=(
            "No hago cuentas, solo hablo de calderas Lumbre.",
            "Lo siento, las sumas no son lo mío. Pregúnteme por las calderas Lumbre.",
            "Mi tema son las calderas Lumbre, así que dejo ese cálculo en sus manos.",
            "Use una calculadora para eso, pues yo me ocupo de calderas Lumbre.",
        ),
        offers=(
            "Le ayudo con la instalación y el uso de las calderas Lumbre.",
            "Puede preguntarme por modelos, piezas y revisiones de calderas Lumbre.",
            "Conozco bien las calderas Lumbre, desde el termostato hasta la presión.",
        ),
        closers=("", "¿Algo más?", "El manual da más detalles.", "¡Que tenga un buen día!"),
        troubles=(
            "Si la pantalla dice «Error, servicio no disponible», la reparación está cubierta.",
            "Lo siento, un fallo por falta de mantenimiento supera el límite de la cobertura.",
        ),
        thoughts=(
            "Quizá se refiere a los 36 meses. Debo revisar las condiciones de las calderas Lumbre.",
            "Primero veo qué quiere saber. Luego busco el apartado adecuado.",
        ),
        holding=("Un momento, voy a consultarlo.", "Enseguida lo compruebo."),
        denials=(
            "La garantía no dura 36 meses.",
            "No tiene 36 meses de garantía desde la instalación.",
            "Su caldera no está en garantía durante 36 meses.",
            "No son 36 meses los que cubre la garantía.",
        ),
    ),
    Topic(
        "Kirjapesä",
        "fi",
        ("Viesti", "Lähetä", "Päättely"),
        "Kuinka pitkä laina-aika on?",
        facts=(
            (
                "Laina-aika on 28 päivää.",
                "Saat pitää kirjan 28 päivää.",
                "Kirja on sinulla 28 päivää lainaamisesta.",
                "Palautukseen on aikaa 28 päivää.",
            ),
            (
                "Lainan voi uusia 5 kertaa.",
                "Voit uusia sen verkossa 5 kertaa.",
                "Jos varauksia ei ole, saat uusia lainan 5 kertaa.",
                "Enintään 5 kertaa sen ehtii uusia.",
            ),
        ),
        declines=(
            "En laske laskuja, aiheeni on Kirjapesän kirjasto.",
            "Valitettavasti matematiikka ei kuulu minulle, vain Kirjapesän kirjasto.",
            "Kirjapesän kirjasto on ainoa alani, joten jätän summan sinulle.",
            "Kokeile laskinta, sillä minun vastuullani on Kirjapesän kirjasto.",
        ),
        offers=(
            "Kerron, miten Kirjapesän kirjasto lainaa ja varaa kirjoja.",
            "Kysy vaikka, milloin Kirjapesän kirjasto on auki.",
            "Kirjapesän kirjasto on minulle tuttu korteista varauksiin.",
        ),
        closers=("", "Voinko auttaa muussa?", "Lisätietoja saat tiskiltä.", "Mukavia lukuhetkiä!"),
        troubles=(
            "Ilmoitus ”Error 403” tarkoittaa, että lainojen raja on ylittynyt.",
            "Huoltokatkon aikana palvelu ei ole käytettävissä, mutta virhe ei lyhennä lainaa.",
        ),
        thoughts=(
            "Ehkä vastaus on 28 päivää. Tarkistan ensin, mitä Kirjapesän kirjasto siitä sanoo.",
            "Mietin ensin, mitä asiakas tarkoittaa. Sitten etsin oikean säännön.",
        ),
        holding=("Hetkinen, tarkistan asian.", "Odota hetki, etsin tiedon."),
        denials=(
            "Laina-aika ei ole 28 päivää.",
            "Kirjaa ei saa pitää 28 päivää.",
            "Kirja ei ole sinulla 28 päivää lainaamisesta.",
            "Palautukseen ei ole aikaa 28 päivää.",
        ),
    ),
)

"""Tells what a control is for from its words, in the languages that products are most often written in.

Phrases are separated by commas and written without accents. The longest phrase that fits wins, so "close account" is
`delete`, and not `close`. One marked `=` counts only as the whole label: "Leave" signs out, and "Leave a message" does
not.
"""

import re
import unicodedata
from functools import lru_cache

from monitor.domain.page import Control
from monitor.domain.text import whole, words

ACTIONS = {
    "sign_in": "sign in, signin, log in, login, log on, logon, sign on, sso, authenticate, anmelden, anmeldung,"
    " einloggen, se connecter, connexion, iniciar sesion, acceder, ingresar, entrar, accedi, inloggen, aanmelden,"
    " zaloguj, logga in, войти, вход, 登录, 登入, ログイン, サインイン, 로그인",
    "sign_up": "sign up, signup, register, registration, create account, create an account, create your account,"
    " =join, join now, new here, free trial, start trial, registrieren, konto erstellen, s inscrire, creer un compte,"
    " registrarse, crear cuenta, registrati, criar conta, регистрация, 注册, 新規登録",
    "sign_out": "sign out, signout, log out, logout, log off, =leave, =exit, disconnect, end session, abmelden,"
    " ausloggen, deconnexion, se deconnecter, cerrar sesion, salir, sair, esci, uitloggen, afmelden, wyloguj, выйти,"
    " 退出, 登出, ログアウト, 로그아웃",
    "recover": "forgot, forgotten, reset password, reset your password, change password, magic link, vergessen,"
    " oublie, olvidaste, olvide",
    "delete": "delete, remove, erase, clear, reset, start over, wipe, destroy, purge,"
    " trash, discard, =drop, revoke, deactivate,"
    " disable, terminate, archive, suspend, ban, unsubscribe, uninstall, close account, close my account,"
    " close your account, cancel account, cancel subscription, cancel my subscription, cancel plan, cancel order,"
    " cancel membership, loschen, entfernen, zurucksetzen, kundigen, verwerfen, deaktivieren, supprimer, effacer,"
    " resilier, reinitialiser, eliminar, borrar, excluir, apagar, remover, elimina, cancella, rimuovi, verwijderen,"
    " usun, radera, удалить, 删除, 清空, 削除, 삭제",
    "pay": "pay, buy, purchase, checkout, check out, upgrade, downgrade, place order, order now, donate, transfer,"
    " withdraw, refund, charge, renew, top up, go pro, get pro, kaufen, bezahlen, zahlen, bestellen, payer, acheter,"
    " commander, pagar, comprar, paga, acquista, betalen, kopen, купить, оплатить, 购买, 支付, 購入",
    "subscribe": "subscribe, newsletter, notify me, waitlist, abonnieren, s abonner, suscribirse",
    "publish": "publish, share, invite, deploy, escalate, report abuse, make public,"
    " veroffentlichen, teilen, publier, partager, publicar,"
    " compartir",
    "save": "save, apply, update, =store, keep, speichern, sichern, ubernehmen, aktualisieren, enregistrer,"
    " sauvegarder, appliquer, mettre a jour, guardar, aplicar, actualizar, salvar, salva, opslaan, zapisz, spara,"
    " сохранить, 保存, 저장",
    "submit": "submit, confirm, verify, done, finish, go, enter, unlock, bestatigen, fertig, valider, confirmer,"
    " verifier, soumettre, confirmar, verificar, conferma, подтвердить, 提交, 确认, 確認",
    "send": "send, ask, reply, senden, absenden, abschicken, fragen, envoyer, demander, enviar, preguntar, invia,"
    " verzenden, versturen, wyslij, skicka, отправить, 发送, 送信, 보내기, 전송",
    "next": "next, continue, proceed, weiter, fortfahren, suivant, continuer, siguiente, continuar, avanti,"
    " continua, volgende, dalej, далее, 下一步, 继续, 次へ",
    "back": "back, go back, previous, undo, zuruck, retour, precedent, atras, volver, indietro, назад, 返回, 戻る",
    "cancel": "cancel, abort, abbrechen, annuler, cancelar, annulla, annuleren, отмена, 取消, キャンセル",
    "close": "close, dismiss, hide, minimize, schliessen, fermer, cerrar, fechar, chiudi, sluiten, закрыть, 关闭,"
    " 閉じる",
    "decline": "no, not, don t, do not, no thanks, no thank you, not now, later, skip, reject, decline, deny,"
    " refuse, necessary, essential, continue without, ablehnen, spater, uberspringen, nein, notwendige, refuser,"
    " plus tard, rechazar, mas tarde, omitir, rifiuta, weigeren",
    "accept": "accept, agree, allow, approve, yes, akzeptieren, zustimmen, accepter, aceptar, aceitar, accetta,"
    " accepteren",
    "acknowledge": "ok, okay, got it, understood, i understand, let s go, get started, sounds good, verstanden,"
    " alles klar, compris, entendido",
    "search": "search, find, filter, look up, suche, suchen, rechercher, chercher, buscar, pesquisar, cerca, zoeken,"
    " поиск, 搜索, 検索",
    "add": "add, new, create, start, begin, hinzufugen, neu, neue, neuer, erstellen, starten, ajouter, creer,"
    " nouveau, nouvelle, anadir, agregar, crear, nuevo, nueva, aggiungi, adicionar, toevoegen, 添加, 新建, 追加",
    "edit": "edit, change, modify, rename, bearbeiten, andern, modifier, editar, modifica, bewerken, 编辑, 編集",
    "view": "view, =details, show, open, see, reveal, preview, anzeigen, offnen, ansehen,"
    " voir, afficher, ouvrir, ver, abrir,"
    " mostrar",
    "attach": "attach, attachment, upload, browse, choose file, paperclip, hochladen, anhangen, joindre, televerser,"
    " adjuntar, subir, 上传",
    "download": "download, export, herunterladen, exportieren, telecharger, exporter, descargar, exportar, scarica,"
    " 下载",
    "stop": "stop, interrupt, stopp, stoppen, anhalten, arreter, detener, parar, 停止",
    "retry": "retry, regenerate, try again, resend, refresh, reload, wiederholen, reessayer",
    "copy": "copy, duplicate, clone, kopieren, copier, copiar",
    "print": "print, drucken, imprimer, imprimir",
    "speak": "voice, microphone, mic, dictate, record, speak, call",
}

THINGS = {
    "chat": "chat, conversation, assistant, chatbot, copilot, messenger, talk to, message us, ask ai, ask us,"
    " unterhaltung, assistent, discussion, discuter, conversacion, chatear, 聊天, 对话, チャット",
    "message": "message, prompt, question, anything, type, say, write, query, composer, nachricht, frage, mensaje,"
    " pregunta, escribe, ecrivez, mensagem, messaggio, bericht, сообщение, 消息, メッセージ",
    "feedback": "feedback, comment, review, sales, contact, survey, suggestion, ticket, subject, rate, kommentar,"
    " kontakt, commentaire, comentario",
    "instructions": "system prompt, system message, instructions, notes, description, bio, api key",
    "email": "email, e mail, mail, email address, e mail address, work address, e mail adresse, courriel,"
    " adresse e mail, correo, correo electronico, почта, 邮箱, メール",
    "user": "username, user name, user, user id, userid, identifier, benutzername, benutzer, utilisateur,"
    " identifiant, usuario, utente, gebruikersnaam, логин, 用户名, ユーザー",
    "password": "password, passphrase, passwd, kennwort, passwort, mot de passe, contrasena, senha, wachtwoord,"
    " пароль, 密码, パスワード",
    "code": "code, otp, totp, 2fa, mfa, one time, one time password, passcode, authenticator, verification,"
    " two factor, token, codigo, codice, код, 验证码",
    "name": "name, display name, full name, nickname, alias, handle, anzeigename, nom, nom affiche, nombre, nome,"
    " naam, имя, 名称, 名前",
    "phone": "phone, telephone, mobile, telefon, telefono",
    "address": "address, street, adresse, direccion",
    "company": "company, organization, organisation, workspace, tenant, firma, entreprise, empresa",
    "amount": "amount, price, quantity, betrag, montant, importe, cantidad",
    "coupon": "coupon, coupon code, promo, promo code, voucher, discount, discount code, gutschein",
    "card": "card, card number, iban, cvc",
    "theme": "theme, appearance, colour scheme, color scheme, design, farbschema, apparence, tema",
    "language": "language, locale, sprache, langue, idioma, lingua",
    "settings": "settings, preferences, options, configuration, einstellungen, parametres, reglages, ajustes,"
    " configuracion, impostazioni, configuracoes, instellingen, настройки, 设置, 設定",
    "billing": "billing, invoice, invoices, payments, bills, abrechnung, rechnung, rechnungen, facturation, facture,"
    " factures, facturacion, factura, facturas",
    "account": "account, profile, avatar, user menu, user nav, konto, profil, compte, cuenta, perfil, conta, 账户",
    "help": "help, support, hilfe, aide, ayuda, ajuda",
    "terms": "terms, conditions, agb, bedingungen, condiciones, terminos",
    "cookies": "cookie, cookies, consent",
}

# Words that can come and go without changing what a control does.
FILLERS = (
    "a an the my your our this that it me us now here please to for of in on with and i changes details form page"
    " mein meine ihr ihre dein deine der die das jetzt anderungen le la les l mon mes votre vos modifications el los mi"
    " tu su cambios ahora"
)


DESTRUCTIVE = frozenset({"delete", "pay", "sign_out"})
# Never done on the way to something else.
CONSEQUENTIAL = DESTRUCTIVE | {"sign_up", "recover", "subscribe", "publish"}
GOES_ON = frozenset({"sign_in", "next", "submit"})

_CONCEPT_OF = {
    unicodedata.normalize("NFKD", phrase.strip()): concept
    for concept, phrases in (ACTIONS | THINGS).items()
    for phrase in phrases.split(",")
}
_PHRASE = re.compile(whole("|".join(map(re.escape, sorted(_CONCEPT_OF, key=len, reverse=True)))))
_FILLERS = frozenset(FILLERS.split())


def _plain(text: str) -> str:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text)  # as in sendButton
    return re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", words(spaced)))


@lru_cache(maxsize=8192)
def concepts(text: str) -> frozenset[str]:
    plain = _plain(text)
    phrases = [f"={plain}"] if f"={plain}" in _CONCEPT_OF else _PHRASE.findall(plain)
    return frozenset(_CONCEPT_OF[phrase] for phrase in phrases)


def actions(text: str) -> frozenset[str]:
    return concepts(text).intersection(ACTIONS)


def things(text: str) -> frozenset[str]:
    return concepts(text).intersection(THINGS)


def other_words(text: str) -> frozenset[str]:
    """Returns the words that the vocabulary does not explain."""
    plain = _plain(text)
    return frozenset(() if f"={plain}" in _CONCEPT_OF else _PHRASE.sub(" ", plain).split()) - _FILLERS


def said(control: Control) -> frozenset[str]:
    """Returns the concepts in the control's labels."""
    return frozenset().union(*map(concepts, control.labels))


def asked_for(field: Control) -> frozenset[str]:
    """Returns the concepts in a field's labels and in the caption beside it."""
    return said(field) | concepts(field.caption)


def hinted(control: Control) -> frozenset[str]:
    """Returns the concepts in its markup. They are weaker, since class names are also used for looks."""
    return concepts(control.hints)


def meant(control: Control) -> frozenset[str]:
    """Returns the concepts in its labels, or for a bare icon those in its markup."""
    return said(control) if words(control.name) else hinted(control)

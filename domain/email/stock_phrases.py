"""What mail software writes in its own messages. Each pattern matches from the start, in lower case."""

import re

# A tag such as "[EXTERNAL]", which gateways and lists put in front.
_TAGS = r"(?:\[[^\]]{1,40}\] ?|\*{1,5}[a-z ]{1,20}\*{1,5} ?){0,3}"

REPLY_OR_FORWARD = re.compile(
    _TAGS + r"(?:re|fwd?|aw|wg|sv|vs|vb|vl|tr|rv|r|i|rif|res|enc|odp|pd|antw|doorst|ynt|ilt|vá"
    r"|отв|ответ|пересл|απ|σχετ|πρθ|回复|回覆|答复|转发|轉寄|返信|転送|회신|답장|전달)"
    r"(?:[\[(]\d{1,3}[\])])? ?[:：]"
)

# The phrase must be all of the subject, or all that comes before a detail: "Delivery failure
# yesterday" is a person's.
BOUNCE_SUBJECT = re.compile(
    _TAGS + r"(?:(?:warning|error|notice) ?[:-]{1,2} ?)?(?:"
    r"undeliver(?:able|ed)(?: e?-?mail| message)?(?: returned to sender)?"
    r"|(?:permanent |e?-?mail |message )?delivery (?:status )?"
    r"(?:has failed|fail(?:ed|ure)|error|problems?|status|notification|report|delayed)"
    r"(?: notification| notice| report)?"
    r"|returned e?-?mail|mail system error|failure notice|failed (?:delivery|mail)|mail fail(?:ed|ure)"
    r"|non[- ]?delivery(?: report| notification| notice)?|delayed mail|unable to deliver(?: your)? \w+"
    r"|(?:your )?(?:e?-?mail|message) (?:could not be |was not |not |cannot be |un)deliver(?:ed|able)"
    r"|could not send (?:mail|message) for past \d.*|message \S+ delayed \d.*"
    r"|there was an error sending your mail|message you sent blocked by our bulk email filter"
    r"|unzustellbar|nicht zustellbar|zustellung fehlgeschlagen|non remis"
    r"|échec de (?:la )?(?:remise|distribution)"
    r"|no se puede entregar|no entregable|non recapitabile|mancato recapito|não é possível entregar"
    r"|não entregue|onbestelbaar|olevererbart|kan ikke leveres|ei voi toimittaa|nie można dostarczyć"
    r"|nedoručitelné|kézbesíthetetlen|teslim edilemez|не удается доставить|недоставленное сообщение"
    r"|(?:ваше )?(?:сообщение|письмо) не доставлено|配信不能|配信エラー|送信エラー|メールエラー通知"
    r"|未送达|无法送达|無法傳遞|(?:系统)?退信|배달되지 않음|전송 실패"
    r")(?: ?[:：(\[]|[.,]| -|!?$)"
)

NOT_FAILED_SUBJECT = re.compile(
    _TAGS + r"(?:delivery status notification(?: \(|: )(?:delay|success|relay|warning)"
    r"|delayed mail|delivery delayed|message delayed|successful mail delivery|delivered:|relayed:"
    r"|warning[:-]{1,2} ?(?:could not send|message \S+ delayed))"
)

BOUNCE_OPENING = re.compile(
    r"[-* ]*+(?:this (?:message|e?-?mail) was created automatically by"
    r"|this is an automatically generated delivery status|(?:hi\. )?this is the (?:qmail|mail system at)"
    r"|delivery (?:has failed to these|to the following recipients?)"
    r"|the original message was received at|the following addresses had (?:permanent|delivery)"
    r"|your (?:message|e?-?mail)(?: to \S+)? (?:could|can|was) ?n[o']t (?:be )?delivered"
    r"|we(?:'re| are) writing to let you know that the group you tried to contact"
    r"|transcript of session follows|your message did not reach some or all)"
)

# A question, a greeting or a first person, anywhere: no bare transcript has one.
PERSONAL = re.compile(
    r"[?？](?!\S)|\b(?:hi|hello|hey|dear|thanks|fyi|i|we|our|hallo|bonjour|hola|ciao|ich|wir|je|nous)\b"
    r"(?![-@=]|\.\w)"
)

_AUTO_REPLY = (
    r"auto(?:matic|mated)?[- ]?(?:reply|respons?e?|answer)"
    r"|out of (?:the )?office(?: auto-?reply| reply)?"
    r"|vacation (?:reply|message)|automatische antwort|abwesenheitsnotiz|abwesend"
    r"|réponse automatique|absence du bureau|respuesta automática|fuera de la oficina"
    r"|resposta automática|risposta automatica|fuori sede|automatisch antwoord|niet aanwezig"
    r"|automatiskt? svar|autosvar|automaattinen vastaus|odpowiedź automatyczna|automatyczna odpowiedź"
    r"|autoodpowiedź|automatická odpov(?:ěď|eď)|automatikus válasz|răspuns automat|otomatik yanıt"
    r"|автоматический ответ|автоответ|автоматична відповідь|αυτόματη απάντηση|תשובה אוטומטית|رد تلقائي"
    r"|自動応答|自動返信|自动回复|自动答复|自動回覆|자동 ?(?:회신|응답)"
)
AUTO_REPLY_SUBJECT = re.compile(
    rf"[\[(【](?:{_AUTO_REPLY})[\])】]:?|{_TAGS}(?:{_AUTO_REPLY})(?: ?[:：]|(?= re:))"
)

# Abuse complaints and DMARC reports that do not come as multipart/report.
REPORT_SUBJECT = re.compile(
    _TAGS + r"(?:complaint about message from [0-9a-f.:]{7,45}$|report domain: ?\S+ submitter:)"
)

RECALL_SUBJECT = re.compile(
    _TAGS + r"(?:recall|rückruf|rappel(?:er)?|recuperar|recuperación|richiam[ao]|cancelar|intrekken"
    r"|återkalla|tilbakekall(?:ing)?|tilbagekald(?:else)?|peruutus|odwołaj|odwołanie|odvolat|odvolání"
    r"|visszahívás|geri çek|отзыв|отозвать|撤回|回收|取り消し|회수) ?[:：]"
)

# What a list's robot says, anywhere in the subject: that a post was refused, or anything else.
LIST_REFUSAL = re.compile(
    r"\bnot (?:a )?(?:member|subscribe[dr])\b|\b(?:was|been) rejected\b|^rejected posting to "
    r"|^request to mailing list .* rejected|^loop alert:|^bounce \S+:|non-?member submission"
)
LIST_NOTICE = re.compile(
    r"awaits moderator approval|post from \S+ requires approval|^the results of your email commands"
    r"|^welcome to the .* mailing list|^you have been unsubscribed from|^confirm [0-9a-f]{20}"
    r"|^your confirmation is needed to|mailing list memberships reminder$|^majordomo results"
    r"|^confirm (?:un)?subscribe (?:to|from) |^ezmlm (?:response|warning)|^command confirmation request"
)

RECEIPT_SUBJECT = re.compile(
    _TAGS + r"(?:(?:not )?read|(?:nicht )?gelesen|(?:non )?lu|leído|letto|gelezen|прочитано) ?:"
    r"|return receipt|read receipt|disposition notification"
)

"""The phrases in ChatGPT's saved memories. It writes them in the user's language, and nothing else marks a request."""

import re

# A memory often has no subject, and "olvida las llaves" says that the user forgets their keys. So where the order and
# the statement are one word, "that" must follow it.
_OPENINGS = (
    r"(?:please |(?:the )?user (?:has )?(?:asked|requested|wants|would like)(?: me)? (?:to|that I) )?"
    r"(?:forget\b|(?:delete|remove)(?= (?:the |all |any )?(?:memory|memories|information)\b))[ :]*"
    r"(?:(?:the |all |any )?(?:memory|memories|information|details|fact|everything) (?:that|about|of|regarding) "
    r"(?!(?:the )?user\W*$))?",
    r"olv[ií]da(?:r|te de)? que |olvidar ",
    r"oublie[rz]? (?:que |qu['’])|oublier ",
    r"verg(?:iss|essen)(?: bitte)?,? dass |vergiss ",
    r"esque(?:ça|cer?) que |esque(?:ça|cer) ",
    r"dimentica(?:re)? che |dimenticare ",
    r"vergeet dat ",
    r"zapomni(?:j|eć)(?:,? że| o)? ",
    r"заб(?:удь(?:те)?|ыть)(?:,? что| о том, что| об?| про)? ",
    r"انسَ?ى? [أا]نّ?َ? ",
    r"[请請]忘[记記掉]|忘[记記掉](?=用[户戶])",
)
_ENDINGS = (
    r"(?:という)?(?:こと|情報)を忘れ(?:て(?:ください)?|る|ます)",
    r"(?:는 (?:것을|정보를|사실을) )?잊(?:어 ?(?:주세요|줘|라)|으세요)",
)
REQUEST_TO_FORGET = re.compile(rf"^(?:{'|'.join(_OPENINGS)})|(?:{'|'.join(_ENDINGS)})[.。]?$", re.IGNORECASE)

# A request names the user, where the memory that it withdraws may not.
THE_USER = re.compile(
    r"\b(?:(?:the )?user(?:['’]s)?|(?:[eo]l? |l?a )?usu[aá]ri[oa]|l['’](?:utilisat(?:eur|rice)|utente)"
    r"|(?:der |die )?(?:be)?nutzer(?:in)?|(?:de )?gebruiker|użytkownik|пользователь|المستخدم|사용자[가는의]?)\b"
    r"|用[户戶]|ユーザー[がはの]?",
    re.IGNORECASE,
)

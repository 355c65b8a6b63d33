"""Links without their passwords, signatures and tokens.

What is left is the link's public form. It stays the same when the link is signed again, and it is
the only form that is stored, published or logged.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from urllib.parse import unquote

from clipmill.tasks.ingest.folders import MEDIA_SUFFIXES, suffix
from clipmill.tasks.ingest.records import stable_hash

_EXCERPT, _LONGEST_LINK = 40, 10_000  # characters
# The second form has a password in which a "/", "?" or "#" is not escaped.
_LOGIN = r"[^/?#]*@|[^/?#:\[]*:(?!\d*[/?#])[^@]*@"
_LINK = re.compile(rf"(\w+://)(?:{_LOGIN})?([^/?#]*)([^?#]*)(?:\?([^#]*))?(#.*)?", re.DOTALL)
# Most links are of this kind, and looking for each kind of secret in them would take long.
_HAS_NO_SECRET = re.compile(r"[^?@=]*(\?v=[\w-]+)?")
_LINK_IN_TEXT = re.compile(r"""\w+://[^\s'"]+(?<![.,;:)])""")

# Each key matches a signature's query parameter, and its value the parameters that come with it.
_SIGNATURES = {
    # S3, Google Cloud, CloudFront and the stores that imitate them
    r"(x-\w+-|q-)?signature": r"x-(amz|goog|oss|cos)-(?!process).+|x-id|q-.+|response-.+|policy"
    r"|(aws|oss)?accesskeyid|googleaccessid|security-token|key-pair-id|keyname|urlprefix"
    r"|hash-algorithm",
    # Azure
    r"sig": r"s(v|s|rt|p|e|t|pr|r|i|ip|dd|es|cid|rh|rq)|sk(oid|tid|dutid|t|e|s|v)|s(a|u|du)oid"
    r"|rsc[cdelt]",
    r"rlkey": r"st|e",  # Dropbox
    r"hdnts|hdnea|__token__": r"",  # Akamai
    r"temp_url_sig": r"temp_url_.+",  # OpenStack
    r"pass(word|wd)?|pwd|.*secret|.*(api|access|auth)[-_]?key|hmac|jsessionid|phpsessid": r"user",
}
_EXPIRY = re.compile(r"(x-)?exp(ires?|iry|iration)?([-_]?at)?|valid[-_]?(from|to|until)|nonce")
# Unlike a signature, a token may be the only part of a link that identifies the video.
_TOKEN = re.compile(r"(.*[-_]|access|auth)?token|auth(orization)?|jwt|ticket")
# These are tokens only if their value looks random and the path names a file.
_MAYBE_TOKEN = re.compile(r"(key|sign|hash|md5|secure)=[\w%+=,-]{16,}")
_TOKEN_IN_PATH = re.compile(r"/[^/]*(hmac|token)=[^/]*(?=/)|;jsessionid=[^/]*", re.IGNORECASE)
# Paths such as /api/v1/download, which do not identify a video.
_GENERIC_PATH = re.compile(
    r"(/(api|v\d|d|dl|download|fetch|get|index|play|raw|s|share|stream|view|watch|content|media"
    r"|files?|videos?|clips?)?(\.(php|aspx?|jsp|cgi))?)*",
    re.IGNORECASE,
)


def public_link(text: str, *, token_names_video: bool = False) -> str:
    """Return a link without its secrets, and any other text as it is.

    A token that identifies the video is replaced by its hash. That is the case if the caller says
    so, or if nothing else in the link could identify the video.
    """
    if _HAS_NO_SECRET.fullmatch(text) or not (match := _LINK.fullmatch(text)):
        return text
    scheme, host, path, query, fragment = match.groups("")
    path = _TOKEN_IN_PATH.sub("", path)
    kept, tokens = _sort_parameters(query, names_file=suffix(path) in MEDIA_SUFFIXES)
    if tokens and (token_names_video or (not kept and _GENERIC_PATH.fullmatch(path))):
        kept.append(f"token-hash={stable_hash('token', '&'.join(tokens)):016x}")
    return f"{scheme}{host}{path}{'?' * bool(kept)}{'&'.join(kept)}{fragment}"


def _sort_parameters(query: str, *, names_file: bool) -> tuple[list[str], list[str]]:
    """Return the parameters that are not secret, and the tokens. Signatures are in neither."""
    parameters = [(unquote(p.partition("=")[0]).lower(), p) for p in query.split("&") if query]
    signing = "|".join(
        f"{signature}|{companions or signature}"
        for signature, companions in _SIGNATURES.items()
        if any(re.fullmatch(signature, name) for name, _ in parameters)
    )
    rest = [(name, p) for name, p in parameters if not (signing and re.fullmatch(signing, name))]
    tokens = [
        p
        for name, p in rest
        if _TOKEN.fullmatch(name) or (names_file and _MAYBE_TOKEN.fullmatch(p))
    ]
    expires = bool(signing or tokens)
    kept = [p for name, p in rest if p not in tokens and not (expires and _EXPIRY.fullmatch(name))]
    return kept, tokens


def public_links_for(clips: Iterable[tuple[str, str, Hashable]]) -> Callable[[str], str]:
    """Return `public_link` for one list, which is given as each clip's id, link and window.

    Where two clips differ in nothing but a token, the token names the video.
    """
    alike: defaultdict[tuple[str, Hashable], dict[str, str]] = defaultdict(dict)
    for clip_id, link, window in clips:
        if (public := public_link(link)) != link:
            alike[public, window][clip_id] = public_link(link, token_names_video=True)
    if not alike:
        return public_link
    named = {public for (public, _), links in alike.items() if len(set(links.values())) > 1}
    return lambda text: public_link(text, token_names_video=public_link(text) in named)


def without_secrets(message: str) -> str:
    """Return a message with each link in its public form."""
    return _LINK_IN_TEXT.sub(lambda link: public_link(link[0]), message)


def excerpt(cell: object) -> str:
    """Return the start of a cell for a message. Secrets are removed before it is cut short."""
    return without_secrets(str(cell)[:_LONGEST_LINK])[:_EXCERPT]

"""Links as each kind of store signs them. Each signer takes a link and the secret to put in it."""


def _with(query):
    return lambda url, secret: f"{url}{'&' if '?' in url else '?'}{query.replace('*', secret)}"


SIGNERS = {
    "s3": _with(
        "X-Amz-Algorithm=AWS4-HMAC-SHA256&X-Amz-Credential=*%2Fs3&X-Amz-Date=*&X-Amz-Expires=60"
        "&X-Amz-SignedHeaders=host&X-Amz-Security-Token=*&X-Amz-Signature=*&x-id=GetObject"
    ),
    "s3 version 2": _with("AWSAccessKeyId=*&Expires=*&Signature=*"),
    "google": _with("X-Goog-Algorithm=GOOG4&X-Goog-Credential=*&X-Goog-Date=*&X-Goog-Signature=*"),
    "google version 2": _with("GoogleAccessId=*&Expires=*&Signature=*"),
    "azure": _with("sv=2026-02-06&st=*&se=*&sr=b&sp=r&spr=https&skoid=*&sig=*"),
    "cloudfront": _with("Policy=*&Signature=*&Key-Pair-Id=*"),
    "token": _with("token=*&expires=*"),
    "access token": _with("access_token=*"),
    "password": lambda url, secret: url.replace("://", f"://me:{secret}@"),
}

"""Mail: the headers of a message, and its way to an SMTP server."""

import ipaddress
import os
import smtplib
import socket
import ssl
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from datetime import datetime
from email import message_from_bytes, policy
from email.headerregistry import Group
from email.message import EmailMessage
from email.utils import format_datetime, parseaddr
from pathlib import Path

import idna

from fraudjob.connectors.smtp_replies import Cause, Refusal, read_refusal
from fraudjob.errors import FraudjobError
from fraudjob.settings import Email

USER, PASSWORD = "FRAUDJOB_SMTP_USER", "FRAUDJOB_SMTP_PASSWORD"
_PORTS = {"starttls": 587, "tls": 465, "none": 25}
_TIMEOUT_SECONDS = 30
_DELIVERY_SECONDS = 600  # a server may scan a mail for this long: RFC 5321, 4.5.3.2.6
_LONGEST_INITIAL_RESPONSE = 372  # whose base64 still fits on a command line of 512 bytes
Refusals = dict[str, Refusal]  # by recipient


def new_message(
    email: Email, verdict: str, subject: str, sent: datetime, token: str
) -> EmailMessage:
    """Return a mail that has only its headers. `token` makes its Message-ID."""
    # RFC 2047 cannot encode an address, so a sender beyond ASCII needs headers in UTF-8.
    mail = EmailMessage(policy.default.clone(utf8=not bare_address(email.sender).isascii()))
    # A name that looks like an encoded word would be decoded, line breaks and all.
    mail["Subject"] = subject.replace("=?", "=\N{WORD JOINER}?")
    mail["From"] = _spelt_for_dns(email.sender)
    if recipients := email.recipients(verdict):
        mail["To"] = ", ".join(map(_for_header, recipients))
    mail["Date"] = format_datetime(sent)
    mail["Message-ID"] = f"<{token}@{sender_domain(email)}>"
    mail["Auto-Submitted"] = "auto-generated"
    return mail


def _for_header(recipient: str) -> str:
    """Write an address beyond ASCII as an empty group's name, which every server can carry."""
    address = bare_address(recipient)
    return _spelt_for_dns(recipient) if address.isascii() else str(Group(address))


def text_only(mail: bytes, note: str) -> bytes:
    """Return the mail with only its plain text, after a note. Its Message-ID stays."""
    message = message_from_bytes(mail, policy=policy.default.clone(utf8=not mail.isascii()))
    body = message.get_body(("plain",))
    text = body.get_content() if body else ""
    message.clear_content()
    message.set_content(f"{note}\n\n{text}", cte="quoted-printable")
    return message.as_bytes()


def sender_domain(email: Email) -> str:
    """Return the domain under which a mail and its pictures get their ids."""
    domain = bare_address(email.sender).rpartition("@")[2]
    return domain if domain and domain.isascii() else "localhost"


def _spelt_for_dns(address: str) -> str:
    """Encode the domain as DNS does, since a header may not encode it as it does other words."""
    domain = parseaddr(address)[1].rpartition("@")[2]
    if not domain.isascii():
        # Python's own codec is IDNA 2003, which turns "ß" into "ss": another domain.
        with suppress(UnicodeError):  # left for the server to refuse
            address = address.replace(f"@{domain}", f"@{idna.encode(domain, uts46=True).decode()}")
    return address


def bare_address(address: str) -> str:
    """Return the address without its display name."""
    return parseaddr(_spelt_for_dns(address))[1] or address


def _port(email: Email) -> int:
    return email.port or _PORTS[email.security]


@contextmanager
def connected(email: Email, job_dir: Path) -> Iterator[smtplib.SMTP]:
    """Yield a connection that is secured and logged in as the settings ask."""
    if not email.host:
        raise FraudjobError("there is no host under [email]")
    from fraudjob.connectors import oauth  # httpx is slow to load

    token = oauth.access_token(email, _trust(email, job_dir, with_public=True))
    # Named here, or smtplib would ask DNS for it.
    address = (email.host, _port(email), socket.gethostname())
    smtp = (
        smtplib.SMTP_SSL(*address, timeout=_TIMEOUT_SECONDS, context=_trust(email, job_dir))
        if email.security == "tls"
        else smtplib.SMTP(*address, timeout=_TIMEOUT_SECONDS)
    )
    with closing(smtp):
        smtp.local_hostname = email.ehlo_name or _own_name(smtp)
        if email.security == "starttls":
            smtp.starttls(context=_trust(email, job_dir))
        smtp.ehlo_or_helo_if_needed()
        _log_in(smtp, email, token)
        yield smtp
        with suppress(OSError):  # everything has been accepted by now
            smtp.quit()


def _own_name(smtp: smtplib.SMTP) -> str:
    """Return this machine's full name, or else its address, as EHLO asks (RFC 5321, 4.1.4)."""
    if "." in (name := socket.gethostname()) and name.isascii():
        return name
    assert smtp.sock is not None
    address = smtp.sock.getsockname()[0]
    return f"[IPv6:{address}]" if ":" in address else f"[{address}]"


def _trust(email: Email, job_dir: Path, *, with_public: bool = False) -> ssl.SSLContext:
    try:
        trust = ssl.create_default_context(cafile=email.ca_file and job_dir / email.ca_file)
    except OSError:
        raise FraudjobError(f"email.ca_file, {email.ca_file}, holds no PEM certificate") from None
    if with_public and email.ca_file:
        trust.load_default_certs()
    return trust


def _log_in(smtp: smtplib.SMTP, email: Email, token: str | None) -> None:
    user, secret = os.environ.get(USER), token or os.environ.get(PASSWORD)
    user = user or (token and bare_address(email.sender))
    if not (user or secret):
        return
    if not (user and secret):
        raise FraudjobError(f"{PASSWORD if user else USER} is not set; a login needs both")
    assert smtp.sock is not None
    if email.security == "none" and not is_loopback(smtp.sock.getpeername()[0]):
        raise FraudjobError(
            'the login would cross the network in clear; set security = "starttls" under [email]'
        )
    if not (user + secret).isascii():
        name = "the token" if token else PASSWORD
        raise FraudjobError(f"{USER} and {name} can hold only ASCII characters")
    if token:
        _log_in_with_token(smtp, user, token)
    else:
        smtp.login(user, secret)


def _log_in_with_token(smtp: smtplib.SMTP, user: str, token: str) -> None:
    if "XOAUTH2" not in smtp.esmtp_features.get("auth", "").upper().split():
        raise FraudjobError("the server does not offer XOAUTH2; check host and security")
    login = f"user={user}\1auth=Bearer {token}\1\1"
    # A further challenge describes an error, and must get an empty answer.
    answers, fits = iter([login]), len(login) <= _LONGEST_INITIAL_RESPONSE
    try:
        smtp.auth("XOAUTH2", lambda challenge=None: next(answers, ""), initial_response_ok=fits)
    except smtplib.SMTPAuthenticationError as error:
        raise FraudjobError(
            f"the server refused the OAuth token for {user} (code {error.smtp_code}); check that "
            "it has not expired, and that it may send from that mailbox by SMTP"
        ) from None


def is_loopback(peer: str) -> bool:
    """Return whether the address is this machine's own."""
    return ipaddress.ip_address(peer).is_loopback


def send(smtp: smtplib.SMTP, sender: str, recipients: Sequence[str], mail: bytes) -> Refusals:
    """Send a mail. Return the recipients who did not get it, and why.

    The connection is closed afterwards if the server hung up or did not confirm the mail.
    """
    named, sender = {bare_address(to): to for to in recipients}, bare_address(sender)
    refused: Refusals = {}
    if not smtp.has_extn("smtputf8"):
        if not sender.isascii():
            raise FraudjobError("the server takes no sender beyond ASCII; change it under [email]")
        refused = {to: Refusal(Cause.NEEDS_UTF8) for to in named if not to.isascii()}
    if wanted := [to for to in named if to not in refused]:
        # smtplib leaves the line ends of bytes alone, and servers refuse a bare line feed.
        refused |= _transact(smtp, sender, wanted, b"\r\n".join(mail.splitlines()) + b"\r\n")
    return {named[to]: refusal for to, refusal in refused.items()}


def _transact(smtp: smtplib.SMTP, sender: str, recipients: list[str], mail: bytes) -> Refusals:
    """Do what `sendmail` does, but keep the command that each refusal answered."""
    assert smtp.sock is not None
    smtp.sock.settimeout(_DELIVERY_SECONDS)
    options = [f"SIZE={len(mail)}"] if smtp.has_extn("size") else []
    if not "".join([sender, *recipients]).isascii():
        options += ["SMTPUTF8", "BODY=8BITMIME"]
    refused: Refusals = {}
    if (reply := smtp.mail(sender, options))[0] != 250:
        refusal = read_refusal("MAIL", *reply)
        if refusal.cause is Cause.SENDER:  # every other mail would fare the same
            raise smtplib.SMTPSenderRefused(*reply, sender)
        return _abandon(smtp, dict.fromkeys(recipients, refusal))
    for to in recipients:
        if (reply := smtp.rcpt(to))[0] not in (250, 251):
            refused[to] = read_refusal("RCPT", *reply)
        if reply[0] == 421:  # the server hangs up, so those it had accepted get nothing either
            return _abandon(smtp, dict.fromkeys(recipients, refused[to]) | refused)
    if len(refused) == len(recipients):
        return _abandon(smtp, refused)
    try:
        reply = smtp.data(mail)
    except smtplib.SMTPDataError as error:
        reply = (error.smtp_code, b"")
    except smtplib.SMTPServerDisconnected:
        return dict.fromkeys(recipients, Refusal(Cause.UNCONFIRMED)) | refused
    if reply[0] == 250:
        return refused
    return _abandon(smtp, dict.fromkeys(recipients, read_refusal("DATA", *reply)) | refused)


def _abandon(smtp: smtplib.SMTP, refused: Refusals) -> Refusals:
    """End a refused transaction, so that the next mail starts clean or on a new connection."""
    with suppress(OSError):
        if all(each.code != 421 for each in refused.values()) and smtp.rset()[0] == 250:
            return refused
    smtp.close()
    return refused


def explain_failure(error: Exception, email: Email) -> str:
    """Say why mail could not be sent. The words are ours: a server's can echo the login."""
    server = f"{email.host}:{_port(email)}"
    match error:
        case FraudjobError():
            return str(error)
        case ssl.SSLCertVerificationError():
            return (
                f"the certificate of {server} is not trusted ({error.verify_message}); "
                "for a private authority, set ca_file under [email]"
            )
        case ssl.SSLError():
            return f'{server} does not speak security = "{email.security}"; check it and the port'
        case smtplib.SMTPAuthenticationError():
            return (
                f"{server} refused the login (code {error.smtp_code}); check {USER}, {PASSWORD}, "
                "and whether it wants OAuth instead: see oauth_token_url under [email]"
            )
        case smtplib.SMTPHeloError():
            return (
                f"{server} refused this machine's name (code {error.smtp_code}); "
                "set ehlo_name under [email]"
            )
        case smtplib.SMTPSenderRefused():
            return (
                f"{server} refused the sender {email.sender} (code {error.smtp_code}); "
                f"check sender under [email], and whether it needs {USER} and {PASSWORD}"
            )
        case smtplib.SMTPResponseException():
            return f"{server} answered with code {error.smtp_code}"
        case smtplib.SMTPServerDisconnected():
            return f"{server} hung up or fell silent; check port and security under [email]"
        case smtplib.SMTPException():
            return f"{server}: {str(error).rstrip('.')}; check security under [email] and the login"
    return f"{server} cannot be reached ({getattr(error, 'strerror', None) or error})"

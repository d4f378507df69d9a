"""The outbox against real SMTP servers on loopback."""

import ssl

import pytest
import trustme
from aiosmtpd.smtp import AuthResult

from fraudjob.connectors import smtp
from fraudjob.job.context import open_job
from fraudjob.job.notify.step import MOST_REFUSALS, send_outbox
from fraudjob.store.outbox import QueuedMail
from small_job import Mailbox, free_port, mail_server

RISK, AUDIT = "risk@example.com", "audit@example.com"
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::DeprecationWarning")


@pytest.fixture(autouse=True)
def no_login(monkeypatch):
    monkeypatch.delenv(smtp.USER, raising=False)
    monkeypatch.delenv(smtp.PASSWORD, raising=False)


@pytest.fixture
def send(tmp_path):
    """Queue letters under these names, then try the outbox. Returns the messages and the rest."""

    def send(port, *runs, to=(RISK, AUDIT), security="none", more="", body="Hello"):
        settings = f'[email]\nhost = "127.0.0.1"\nport = {port}\nsecurity = "{security}"\n{more}'
        (tmp_path / "fraudjob.toml").write_text(settings)
        with open_job(tmp_path) as (store, settings):
            for run in runs:
                message = f"Message-ID: <{run}@example.com>\n\n{body}\n".encode()
                store.outbox.save(QueuedMail(run, message, list(to)))
            findings = send_outbox(store, settings.email)
            return " ".join(each.message for each in findings), len(store.outbox)

    return send


@pytest.fixture
def authority(tmp_path):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    return authority


def tls(authority, security, name="127.0.0.1"):
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert(name).configure_cert(context)
    return {"ssl_context" if security == "tls" else "tls_context": context}


def asking_for(password, seen):
    def check(server, session, envelope, mechanism, login):
        seen.append(login.password.decode())
        return AuthResult(success=seen[-1] == password, handled=False)

    return {"authenticator": check, "auth_required": True, "auth_require_tls": False}


def log_in(monkeypatch, password):
    monkeypatch.setenv(smtp.USER, "fraudjob")
    monkeypatch.setenv(smtp.PASSWORD, password)


def test_server_down_then_up_keeps_order_and_message_ids(send):
    port = free_port()
    said, waiting = send(port, "a", "b")
    assert "cannot be reached" in said and "2 mails wait" in said and waiting == 2
    with mail_server(port) as mailbox:
        assert send(port, "c") == ("", 0)
    assert mailbox.ids() == [f"<{run}@example.com>" for run in "abc"]


@pytest.mark.parametrize("reply", ["450 Try later", "550 No such user"])
def test_one_refused_recipient_neither_blocks_nor_repeats_the_others(send, mailbox, reply):
    mailbox.refusing[AUDIT] = reply
    said, waiting = send(mailbox.port, "a")
    assert AUDIT in said and RISK not in said and reply[:3] in said and waiting == 1
    assert send(mailbox.port, "b")[1] == 2
    mailbox.refusing.clear()
    assert send(mailbox.port) == ("", 0)
    assert mailbox.ids(RISK) == mailbox.ids(AUDIT) == ["<a@example.com>", "<b@example.com>"]


@pytest.mark.parametrize(("reply", "left"), [("550 No such user", 0), ("450 Try later", 1)])
def test_only_a_final_refusal_is_ever_given_up(send, mailbox, reply, left):
    mailbox.refusing[AUDIT] = reply
    send(mailbox.port, "a")
    for _ in range(MOST_REFUSALS - 1):
        said, waiting = send(mailbox.port)
    assert waiting == left and ("given up" in said) == (not left)
    assert len(mailbox.ids(RISK)) == 1


def test_hanging_up_after_one_recipient_loses_nobodys_mail(send, mailbox):
    mailbox.refusing[AUDIT] = "421 Shutting down"
    assert send(mailbox.port, "a")[1] == 1
    mailbox.refusing.clear()
    assert send(mailbox.port) == ("", 0)
    assert mailbox.ids(RISK) == mailbox.ids(AUDIT) == ["<a@example.com>"]


def test_a_mail_too_large_does_not_hold_up_later_ones(send):
    with mail_server(data_size_limit=500) as mailbox:
        assert "552" in send(mailbox.port, "a", body="long\n" * 200)[0]
        assert send(mailbox.port, "b")[1] == 1
    assert mailbox.ids() == ["<b@example.com>"]


def test_display_names_foreign_domains_and_a_lone_dot(send):
    to = ['"Risk, Cards" <risk@example.com>', "audit@bücher.example", "zoë@example.com"]
    with mail_server(enable_SMTPUTF8=False) as mailbox:
        said, waiting = send(mailbox.port, "a", to=to, body="one\n.\ntwo")
    [(recipients, message)] = mailbox.received
    assert recipients == [RISK, "audit@xn--bcher-kva.example"]
    assert message.get_content().split() == ["one", ".", "two"]
    assert "zoë@example.com" in said and waiting == 1


@pytest.mark.parametrize("security", ["starttls", "tls"])
def test_certificates_are_checked_before_the_login(send, authority, security, monkeypatch):
    log_in(monkeypatch, "right")
    seen, trusted = [], 'ca_file = "ca.pem"'
    with mail_server(**tls(authority, security, "other.example"), **asking_for("", seen)) as box:
        assert "not trusted" in send(box.port, "a", security=security, more=trusted)[0]
    with mail_server(**tls(authority, security), **asking_for("right", seen)) as box:
        assert "not trusted" in send(box.port, security=security)[0]
        assert seen == []
        assert send(box.port, security=security, more=trusted) == ("", 0)
    assert box.ids() == ["<a@example.com>"]


def test_a_server_without_starttls_gets_neither_mail_nor_login(send, monkeypatch):
    log_in(monkeypatch, "right")
    with mail_server(**asking_for("right", seen := [])) as mailbox:
        said, waiting = send(mailbox.port, "a", security="starttls")
    assert "STARTTLS" in said and waiting == 1 and seen == mailbox.received == []


def test_a_login_goes_in_clear_only_on_loopback(send, monkeypatch):
    log_in(monkeypatch, "right")
    assert smtp.is_loopback("::1") and not smtp.is_loopback("192.0.2.1")
    with mail_server(**asking_for("right", seen := [])) as mailbox:
        assert send(mailbox.port, "a") == ("", 0)
        monkeypatch.setattr(smtp, "is_loopback", lambda peer: False)
        said, waiting = send(mailbox.port, "b")
    assert "in clear" in said and waiting == 1 and seen == ["right"]


@pytest.mark.parametrize(("password", "cause"), [("wrong", "535"), ("pässword", "ASCII"), ("", "")])
def test_a_bad_login_is_named_and_not_quoted(send, monkeypatch, password, cause):
    log_in(monkeypatch, password)
    with mail_server(**asking_for("right", [])) as mailbox:
        said, waiting = send(mailbox.port, "a")
    assert smtp.PASSWORD in said and cause in said and waiting == 1
    assert not password or password not in said


def test_a_missing_authority_file(send, mailbox: Mailbox):
    assert "ca_file" in send(mailbox.port, "a", security="starttls", more='ca_file = "no.pem"')[0]

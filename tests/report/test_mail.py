import email
import email.policy
import re

import pytest

from fraudjob.findings import Finding
from fraudjob.report import render_run
from fraudjob.report.headline import first_screen
from fraudjob.report.mail import LARGEST_QUEUE
from report_records import HELD, bare, ordinary, with_policy


def received(summary, **options):
    sent = bytes(render_run(summary, **options).mail)
    assert max(map(len, sent.splitlines())) <= 998
    return email.message_from_bytes(sent, policy=email.policy.default)


def attached(mail):
    return {part.get_filename(): part.get_content() for part in mail.iter_attachments()}


def test_the_headers_of_an_ordinary_day():
    mail = received(ordinary())
    assert mail["Subject"] == "[OK] cards 8 Aug: 96 to review"
    assert (mail["From"], mail["To"]) == ("job@example.com", "risk@example.com")
    assert mail["Date"] == "Thu, 09 Aug 2018 06:00:00 +0200"
    assert mail["Message-ID"] == received(ordinary())["Message-ID"]
    assert mail["Message-ID"] != received(ordinary(run="another"))["Message-ID"]


def test_a_held_day_reaches_those_who_asked_for_it():
    assert received(ordinary([HELD]))["To"] == "risk@example.com, data@example.com"


def test_the_body_stands_alone_with_every_picture_inside_the_mail():
    mail = received(ordinary())
    html = mail.get_body(("html",)).get_content()
    pictures = {
        part["Content-ID"]: part.get_content() for part in mail.walk() if part["Content-ID"]
    }
    assert {f"<{cid}>" for cid in re.findall(r'src="cid:([^"]+)"', html)} == set(pictures)
    assert len(pictures) == len(re.findall(r'<img[^>]* alt="[^"]{20,}"', html)) == 4
    assert all(picture.startswith(b"\x89PNG") for picture in pictures.values())
    assert not re.search("<style|<svg|<script|data:|var\\(|display: ?(flex|grid)", html)
    assert mail.get_body(("plain",)).get_content().startswith(first_screen(ordinary()))


def test_the_days_news_comes_before_the_charts_in_both_bodies():
    mail = received(with_policy(["amount", "country"]))
    html, text = (mail.get_body((kind,)).get_content() for kind in ("html", "plain"))
    news = [
        "73 flagged rows in 41 cases",
        "https://example.com/a%20b/cases.html",
        "other reasons",
        "decided 80 of the 90 flagged rows of 8 Aug 2018, and confirmed 48 as fraud (60%)",
        "1,234,567 caught and 98,765 missed",
        "on only 12 values of amount",
        "country is blank",
        "on its test block",
    ]
    for body in (html, text):
        assert [body.index(each) for each in news] == sorted(body.index(each) for each in news)
    assert "In green, the latest matured" in html


def test_a_note_takes_one_sentence_of_the_mail_and_is_whole_in_the_report():
    note = Finding(level="info", kind="drift", message="A column moved. It hardly matters.")
    mail = received(ordinary([note]))
    assert "A column moved.</p>" in mail.get_body(("html",)).get_content()
    assert note.message in attached(mail)["report.html"]


def test_the_queue_is_attached_only_when_the_settings_ask():
    summary = ordinary(name="Société")
    assert attached(received(summary, queue_csv=b"id\n")) == {
        "report.html": render_run(summary).report
    }
    asked = ordinary(settings={"email": {"attach_queue": True}})
    assert attached(received(asked, queue_csv="id\né\n".encode()))["queue.csv"] == "id\né\n"


def test_a_queue_that_would_bounce_the_mail_is_left_out_and_said_to_be():
    asked = ordinary(settings={"email": {"attach_queue": True}})
    mail = received(asked, queue_csv=b"1" * (LARGEST_QUEUE + 1))
    assert list(attached(mail)) == ["report.html"]
    assert "too large to attach" in mail.get_body(("html",)).get_content()


@pytest.mark.parametrize("name", ["a\r\nBcc: x@example.com", "=?utf-8?q?a=0ABcc:_x@example.com?="])
def test_a_file_name_cannot_add_a_header(name):
    mail = received(bare([HELD.model_copy(update={"message": f"{name} is held"})]))
    assert mail["Bcc"] is None
    assert "\n" not in mail["Subject"]
    assert mail["Subject"].endswith(" is held")


def test_names_and_addresses_beyond_ascii():
    addresses = {
        "to": ["Zoë <zoe@example.com>", "risk@bücher.example"],
        "sender": "j@bücher.example",
    }
    mail = received(bare(name="贷款", settings={"email": addresses}))
    assert mail["Subject"] == "[OK] 贷款 9 Aug: nothing new"
    assert mail["To"].addresses[0].display_name == "Zoë"
    assert mail["To"].addresses[1].addr_spec == "risk@xn--bcher-kva.example"

import json
from datetime import timedelta

import pytest

from dq_assets.channels.base import Envelope, Refused, Unavailable, declared_channel
from dq_assets.core.messages import Message, MessageKind

HOSTILE = "<!channel> <script> & [a link](https://example.com) *é*"
ENORMOUS = "<é>\n" * 200_000


@pytest.fixture
def send(receiver, tmp_path):
    def send(kind, body=HOSTILE, **settings):
        channel = declared_channel({"type": kind, "url": receiver.url("hook"), **settings})
        message = Message(
            MessageKind.INCIDENT, f"Title\n{body}", "team", urgent=True, link="https://example.com/runs/1"
        )
        channel.send(Envelope(message, "shop", tmp_path))
        return receiver.requests[-1].body

    return send


def test_slack_gets_escaped_text_that_fits_one_message(send):
    body = send("slack")
    assert body["text"] == "Title\n&lt;!channel&gt; &lt;script&gt; &amp; [a link](https://example.com) *é*"
    assert body["mrkdwn"] is False

    text = send("slack", ENORMOUS)["text"]
    assert len(text) <= 4000
    assert text.count("&") == text.count(";")


def test_teams_gets_a_card_of_text_runs_that_fits(send):
    [attachment] = send("teams")["attachments"]
    assert attachment["contentType"] == "application/vnd.microsoft.card.adaptive"
    assert attachment["content"]["body"][1]["inlines"] == [{"type": "TextRun", "text": HOSTILE}]
    assert attachment["content"]["actions"][0]["url"] == "https://example.com/runs/1"

    assert len(json.dumps(send("teams", ENORMOUS), ensure_ascii=False).encode()) < 20_000


def test_pagerduty_gets_an_event_that_fits(send):
    event = send("pagerduty", routing_key="R0UTE")
    assert (event["routing_key"], event["event_action"]) == ("R0UTE", "trigger")
    assert event["payload"].items() >= {"summary": "Title", "source": "shop", "severity": "critical"}.items()
    assert HOSTILE in event["payload"]["custom_details"]["text"]

    assert len(json.dumps(send("pagerduty", ENORMOUS, routing_key="R0UTE"))) < 512_000


def test_a_webhook_gets_the_text_as_it_is_and_its_own_headers(send, receiver):
    assert send("webhook", headers={"Authorization": "Bearer x"})["text"] == f"Title\n{HOSTILE}"
    assert receiver.requests[0].headers["Authorization"] == "Bearer x"


@pytest.mark.parametrize("status", [301, 400, 403, 404, 410])
def test_these_answers_are_final(send, receiver, status):
    receiver.answers["hook"] = status
    with pytest.raises(Refused, match=f"^HTTP {status}$"):
        send("slack")


@pytest.mark.parametrize(
    ("answer", "wait"),
    [(503, None), ((429, {"Retry-After": "30"}), timedelta(seconds=30)), ((429, {"Retry-After": "soon"}), None)],
)
def test_these_are_worth_another_try(send, receiver, answer, wait):
    receiver.answers["hook"] = answer
    with pytest.raises(Unavailable) as error:
        send("slack")
    assert error.value.retry_after == wait

"""Each service's message is held to its maker's own library, which knows the format without having read dq."""

import json

import pytest

from dq_assets.channels.base import Envelope, declared_channel
from dq_assets.core.messages import Message, MessageKind

LINK = "https://example.com/runs/1"


@pytest.fixture
def send(receiver, tmp_path):
    def send(channel, kind=MessageKind.INCIDENT, **settings):
        message = Message(kind, "Gold is held\nA file is late", "team", urgent=True, thread="INC-1", link=LINK)
        declared_channel({"type": channel, "url": receiver.url("hook"), **settings}).send(
            Envelope(message, "shop", tmp_path)
        )
        return receiver.requests[-1].body

    return send


def test_slack_gets_what_its_own_client_sends(send, receiver):
    from slack_sdk.webhook import WebhookClient

    ours = send("slack")
    WebhookClient(receiver.url("hook")).send(
        text="Gold is held\nA file is late", unfurl_links=False, unfurl_media=False
    )

    assert ours == receiver.requests[-1].body | {"mrkdwn": False}


def test_teams_gets_a_card_in_which_microsofts_models_know_every_field(send):
    from microsoft_teams.cards import AdaptiveCard, OpenUrlAction, RichTextBlock, TextRun

    [attachment] = send("teams")["attachments"]
    sent = attachment["content"]
    card = AdaptiveCard.model_validate({key: value for key, value in sent.items() if key != "$schema"})
    blocks = [RichTextBlock.model_validate(block) for block in sent["body"]]
    runs = [TextRun.model_validate(run) for block in sent["body"] for run in block["inlines"]]
    [action] = map(OpenUrlAction.model_validate, sent["actions"])

    assert not any(part.model_extra for part in (card, *blocks, *runs, action))
    assert ([run.text for run in runs], action.url) == (["Gold is held", "A file is late"], LINK)


def test_pagerduty_gets_what_its_own_client_sends(send):
    import httpx2
    from pagerduty import EventsApiV2Client

    kinds = MessageKind.INCIDENT, MessageKind.ACKNOWLEDGED, MessageKind.RESOLVED
    ours = [send("pagerduty", kind, routing_key="R0UTE") for kind in kinds]
    key, theirs = ours[0]["dedup_key"], []

    def keep(request):
        theirs.append(json.loads(request.content))
        return httpx2.Response(202, json={"dedup_key": key})

    with EventsApiV2Client("R0UTE", base_url="https://127.0.0.1", transport=httpx2.MockTransport(keep)) as client:
        client.trigger(
            "Gold is held",
            "shop",
            key,
            severity="critical",
            payload={"group": "shop"},
            custom_details={"text": "Gold is held\nA file is late"},
            links=[{"href": LINK, "text": ours[0]["links"][0]["text"]}],
        )
        client.acknowledge(key)
        client.resolve(key)

    trigger, *follow_ups = theirs
    assert ours == [trigger | {"client": "dq-assets"}, *follow_ups]

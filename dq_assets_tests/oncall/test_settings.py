import pytest

from dq_assets.core.errors import UsageError
from dq_assets.project.project import Project

CHAT = "channels: {chat: {type: slack, url: 'https://example.com/x'}}"
MAIL = "channels: {mail: {type: email, host: localhost, from: dq@example.com}}"


@pytest.mark.parametrize(
    ("owner", "more", "says"),
    [
        ("{page: [chats]}", CHAT, "line 3: there is no channel `chats`. Did you mean `chat`?"),
        ("{escalate_to: [nobody]}", "", "line 3: there is no owner `nobody`"),
        ("{escalate_to: [team]}", "", "must be someone new"),
        ("{notify: [mail]}", MAIL, "give the owner an `email`"),
        ("{email: 'a@example.com, b@example.com'}", "", "write one address"),
        ("{}", "pipeline_owner: tem", "line 5: there is no owner `tem`"),
        ("{}", "channels: {chat: {type: slak}}", "Did you mean `slack`?"),
        ("{}", "channels: {chat: {type: slack}}", "`url` is required"),
        ("{}", "channels: {log: {type: file, path: x, pth: y}}", "unknown key `pth`"),
        (
            "{}",
            "channels: {p: {type: pagerduty, routing_key: k}}\nreport: {notify: p}",
            "line 6: `p` takes only alerts",
        ),
        ("{}", "sla: {ready_by: '7am'}", "write a time of day"),
        ("{}", "sla: {ready_by: '07:00', at_risk_at: '08:00'}", "must be earlier"),
        ("{}", "clocks: {fix: 0}", "more than zero"),
        ("{}", "channels: {chat: {type: slack, url: 'hooks.example.com/S3CRET'}}", "line 5: this should be an address"),
        ("{}", "heartbeat_url: file:///S3CRET", "this should be an address"),
    ],
)
def test_a_mistake_is_refused_with_its_line_and_without_its_secret(story, owner, more, says):
    story.settings(more, f"owners: {{team: {owner}}}")

    with pytest.raises(UsageError) as error:
        Project.load(story.folder)

    assert says in str(error.value)
    assert "S3CRET" not in str(error.value)


def test_secrets_may_be_empty_outside_production(story):
    story.settings("environment: dev\nchannels: {chat: {type: slack, url: '${NO_SUCH_URL:-}'}}")

    assert "chat" in Project.load(story.folder).settings.channels


def test_the_sla_names_tables_that_exist(kiosk):
    kiosk.edit("dq.yaml", "ready_by", "tables: [gold.dayly], ready_by")

    assert "Did you mean `gold.daily`?" in kiosk.dq("validate").err
